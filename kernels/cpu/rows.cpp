#include <algorithm>
#include <memory>

#include "kernels/cpu/family.hpp"
#include "kernels/cpu/host_tensor.hpp"
#include "kernels/scalar_math.hpp"

// Layer norm, softmax and the likelihood, a row at a time.

namespace oomlab {
namespace {

// A longer sum of floats would lose digits.
constexpr std::int64_t summed_at_once = 4096;

template <typename A, typename Term>
[[gnu::always_inline]] inline A sum_over(std::int64_t count, const Term& term) {
  double total = 0;
  for (std::int64_t first = 0; first < count; first += summed_at_once) {
    const std::int64_t end = std::min(count, first + summed_at_once);
    A part = 0;
#pragma omp simd reduction(+ : part)
    for (std::int64_t at = first; at < end; ++at) part += term(at);
    total += part;
  }
  return A(total);
}

// Calls work(row, scratch), where scratch(n) is the nth of three rows' room.
template <typename A, typename Work>
void for_each_row(std::int64_t rows, std::int64_t columns, const Work& work) {
#pragma omp parallel if (rows * columns > elements_worth_threads)
  {
    const auto room = std::make_unique_for_overwrite<A[]>(3 * columns);
#pragma omp for schedule(static)
    for (std::int64_t row = 0; row < rows; ++row) {
      work(row, [&](int nth) { return room.get() + nth * columns; });
    }
  }
}

template <typename A>
struct RowStatistics {
  A mean, inverse_deviation;
};

template <typename A>
OOMLAB_EVERY_VECTOR_WIDTH RowStatistics<A> normalise_row(std::int64_t count, const A* x,
                                                         const A* scale, const A* bias, A* y) {
  const A mean = sum_over<A>(count, [=](auto at) { return x[at]; }) / A(count);
  const A squares = sum_over<A>(count, [=](auto at) { return (x[at] - mean) * (x[at] - mean); });
  const A inverse = 1 / std::sqrt(squares / A(count) + A(LayerNormOp::epsilon));
#pragma omp simd
  for (std::int64_t at = 0; at < count; ++at)
    y[at] = (x[at] - mean) * inverse * scale[at] + bias[at];
  return {mean, inverse};
}

template <typename A>
OOMLAB_EVERY_VECTOR_WIDTH void row_gradient(std::int64_t count, RowStatistics<A> row, const A* x,
                                            const A* dy, const A* scale, A* dx) {
  const auto normal = [=](auto at) { return (x[at] - row.mean) * row.inverse_deviation; };
  const auto scaled = [=](auto at) { return dy[at] * scale[at]; };
  const A shift = sum_over<A>(count, scaled) / A(count);
  const A stretch = sum_over<A>(count, [=](auto at) { return scaled(at) * normal(at); }) / A(count);
#pragma omp simd
  for (std::int64_t at = 0; at < count; ++at) {
    dx[at] = row.inverse_deviation * (scaled(at) - shift - normal(at) * stretch);
  }
}

template <typename A>
OOMLAB_EVERY_VECTOR_WIDTH void add_to_columns(std::int64_t count, RowStatistics<A> row, const A* x,
                                              const A* dy, double* dscale, double* dbias) {
#pragma omp simd
  for (std::int64_t at = 0; at < count; ++at) {
    dscale[at] += dy[at] * (x[at] - row.mean) * row.inverse_deviation;
    dbias[at] += dy[at];
  }
}

template <typename A>
void run_layer_norm(const LayerNormOp& op, const Buffers& buffers) {
  const auto tensor = [&](Slot slot) { return HostTensor<A>{buffers[slot], op.dtype}; };
  const std::int64_t width = op.columns;
  auto* means = static_cast<A*>(buffers[Slot::saved_mean]);
  auto* inverses = static_cast<A*>(buffers[Slot::saved_inverse_deviation]);
  std::vector<A> vectors(2 * width);
  const A* scale = tensor(Slot::scale).read({0, width}, vectors.data());
  if (op.pass == Pass::forward) {
    const A* bias = tensor(Slot::bias).read({0, width}, vectors.data() + width);
    return for_each_row<A>(op.rows, width, [&](std::int64_t row, const auto& scratch) {
      const Stretch whole{row * width, width};
      A* y = tensor(Slot::y).room(whole, scratch(0));
      const auto found =
          normalise_row(width, tensor(Slot::x).read(whole, scratch(1)), scale, bias, y);
      tensor(Slot::y).write(whole, y);
      means[row] = found.mean;
      inverses[row] = found.inverse_deviation;
    });
  }
  constexpr std::int64_t strip = 128;
#pragma omp parallel for schedule(static) if (op.rows * width > elements_worth_threads)
  for (std::int64_t first = 0; first < width; first += strip) {
    const std::int64_t count = std::min(strip, width - first);
    A x[strip];
    A dy[strip];
    double dscale[strip] = {};
    double dbias[strip] = {};
    for (std::int64_t row = 0; row < op.rows; ++row) {
      const Stretch part{row * width + first, count};
      add_to_columns<A>(count, {means[row], inverses[row]}, tensor(Slot::x).read(part, x),
                        tensor(Slot::dy).read(part, dy), dscale, dbias);
    }
    HostTensor<double>{buffers[Slot::dscale], op.dtype}.write({first, count}, dscale);
    HostTensor<double>{buffers[Slot::dbias], op.dtype}.write({first, count}, dbias);
  }
  for_each_row<A>(op.rows, width, [&](std::int64_t row, const auto& scratch) {
    const Stretch whole{row * width, width};
    A* dx = tensor(Slot::dx).room(whole, scratch(0));
    row_gradient<A>(width, {means[row], inverses[row]}, tensor(Slot::x).read(whole, scratch(1)),
                    tensor(Slot::dy).read(whole, scratch(2)), scale, dx);
    tensor(Slot::dx).write(whole, dx);
  });
}

template <typename A>
OOMLAB_EVERY_VECTOR_WIDTH [[gnu::flatten]] void softmax_row(std::int64_t count, bool is_log,
                                                            const A* x, A* y) {
  A peak = x[0];
#pragma omp simd reduction(max : peak)
  for (std::int64_t at = 0; at < count; ++at) peak = no_less_than(peak, x[at]);
  if (is_log) {
    const A total = sum_over<A>(count, [=](auto at) { return exponential(x[at] - peak); });
    const A logarithm = std::log(total);
    for (std::int64_t at = 0; at < count; ++at) y[at] = x[at] - peak - logarithm;
    return;
  }
  const A share =
      1 / sum_over<A>(count, [=](auto at) { return y[at] = exponential(x[at] - peak); });
  for (std::int64_t at = 0; at < count; ++at) y[at] *= share;
}

template <typename A>
OOMLAB_EVERY_VECTOR_WIDTH [[gnu::flatten]] void softmax_row_gradient(std::int64_t count,
                                                                     bool is_log, const A* y,
                                                                     const A* dy, A* dx) {
  if (is_log) {
    const A total = sum_over<A>(count, [=](auto at) { return dy[at]; });
#pragma omp simd
    for (std::int64_t at = 0; at < count; ++at) dx[at] = dy[at] - exponential(y[at]) * total;
    return;
  }
  const A total = sum_over<A>(count, [=](auto at) { return dy[at] * y[at]; });
#pragma omp simd
  for (std::int64_t at = 0; at < count; ++at) dx[at] = y[at] * (dy[at] - total);
}

template <typename ClassOp>
Stretch classes_of(const ClassOp& op, std::int64_t row) {
  return {row / op.inner * op.classes * op.inner + row % op.inner, op.classes, op.inner};
}

template <typename A>
void run_softmax(const SoftmaxOp& op, const Buffers& buffers) {
  const auto tensor = [&](Slot slot) { return HostTensor<A>{buffers[slot], op.dtype}; };
  const HostTensor<A> output = tensor(op.pass == Pass::forward ? Slot::y : Slot::dx);
  for_each_row<A>(op.outer * op.inner, op.classes, [&](std::int64_t row, const auto& scratch) {
    const Stretch classes = classes_of(op, row);
    A* values = output.room(classes, scratch(0));
    if (op.pass == Pass::forward) {
      softmax_row(op.classes, op.is_log, tensor(Slot::x).read(classes, scratch(1)), values);
    } else {
      softmax_row_gradient(op.classes, op.is_log, tensor(Slot::y).read(classes, scratch(1)),
                           tensor(Slot::dy).read(classes, scratch(2)), values);
    }
    output.write(classes, values);
  });
}

void run_likelihood(const LikelihoodOp& op, const Buffers& buffers) {
  const auto tensor = [&](Slot slot) { return HostTensor<double>{buffers[slot], op.dtype}; };
  const std::int64_t rows = op.outer * op.inner;
  const double weight = -1 / static_cast<double>(rows);
  const auto labelled = [&](std::int64_t row) {
    const double label = static_cast<const double*>(buffers[Slot::indices])[row];
    return classes_of(op, row).first + class_of(label, op.classes) * op.inner;
  };
  if (op.pass == Pass::forward) {
    double total = 0;
    for (std::int64_t row = 0; row < rows; ++row) total += tensor(Slot::x).load(labelled(row));
    return tensor(Slot::y).store(0, weight * total);
  }
  std::fill_n(static_cast<char*>(buffers[Slot::dx]), rows * op.classes * size_of(op.dtype), 0);
#pragma omp parallel for schedule(static) if (rows > elements_worth_threads)
  for (std::int64_t row = 0; row < rows; ++row) tensor(Slot::dx).store(labelled(row), weight);
}

}  // namespace

Runner runner_of(const LayerNormOp& op) {
  return std::bind_front(op.dtype == DType::f64 ? &run_layer_norm<double> : &run_layer_norm<float>,
                         op);
}

Runner runner_of(const SoftmaxOp& op) {
  return std::bind_front(op.dtype == DType::f64 ? &run_softmax<double> : &run_softmax<float>, op);
}

Runner runner_of(const LikelihoodOp& op) { return std::bind_front(&run_likelihood, op); }

}  // namespace oomlab
