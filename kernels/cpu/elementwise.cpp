#include <algorithm>

#include "kernels/cpu/family.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/cpu/short_floats.hpp"
#include "kernels/random.hpp"

// Bias, its gradient, and fill.

namespace oomlab {
namespace {

// Small enough for a thread's stack and its first-level cache.
constexpr std::int64_t chunk = 1024;

template <typename T>
OOMLAB_EVERY_VECTOR_WIDTH void add_bias(const BiasOp& op, const T* x, const T* bias, T* y) {
  const bool channels_last = op.inner == 1;
  const std::int64_t width = channels_last ? op.channels : op.inner;
  const std::int64_t rows = channels_last ? op.outer : op.outer * op.channels;
#pragma omp parallel for schedule(static) if (rows * width > elements_worth_threads)
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* from = x + row * width;
    T* to = y + row * width;
    if (channels_last) {
      for (std::int64_t at = 0; at < width; ++at) to[at] = T(Wide<T>(from[at]) + Wide<T>(bias[at]));
    } else {
      const auto shift = Wide<T>(bias[row % op.channels]);
      for (std::int64_t at = 0; at < width; ++at) to[at] = T(Wide<T>(from[at]) + shift);
    }
  }
}

template <typename T>
OOMLAB_EVERY_VECTOR_WIDTH void sum_columns(const BiasOp& op, const T* dy, T* dbias) {
  for (std::int64_t first = 0; first < op.channels; first += chunk) {
    const std::int64_t width = std::min(chunk, op.channels - first);
    double sums[chunk] = {};
#pragma omp parallel for schedule(static) \
    reduction(+ : sums) if (op.outer * width > elements_worth_threads)
    for (std::int64_t row = 0; row < op.outer; ++row) {
      const T* from = dy + row * op.channels + first;
      for (std::int64_t at = 0; at < width; ++at) sums[at] += Wide<T>(from[at]);
    }
    for (std::int64_t at = 0; at < width; ++at) dbias[first + at] = T(Wide<T>(sums[at]));
  }
}

template <typename T>
OOMLAB_EVERY_VECTOR_WIDTH void sum_planes(const BiasOp& op, const T* dy, T* dbias) {
#pragma omp parallel for schedule(static) if (op.outer * op.channels * op.inner > \
                                                  elements_worth_threads)
  for (std::int64_t channel = 0; channel < op.channels; ++channel) {
    double sum = 0;
    for (std::int64_t outer = 0; outer < op.outer; ++outer) {
      const T* from = dy + (outer * op.channels + channel) * op.inner;
      const std::int64_t width = op.inner;
#pragma omp simd reduction(+ : sum)
      for (std::int64_t at = 0; at < width; ++at) sum += Wide<T>(from[at]);
    }
    dbias[channel] = T(Wide<T>(sum));
  }
}

template <typename T>
OOMLAB_EVERY_VECTOR_WIDTH void fill_random(FillOp op, T* y) {
#pragma omp parallel for schedule(static) firstprivate(op) if (op.count > elements_worth_threads)
  for (std::int64_t at = 0; at < op.count; ++at) {
    y[at] = T(op.low + (op.high - op.low) * unit_random(op.seed, at));
  }
}

// `run` takes a null pointer to the element type, and the buffers.
template <typename Run>
EngineFamilies typed_families(DType dtype, Run run) {
  return {own_family("loops", [=](const Buffers& buffers) {
    with_element_type(dtype, [&](auto* type) { run(type, buffers); });
  })};
}

}  // namespace

EngineFamilies families_of(const BiasOp& op) {
  return typed_families(op.dtype, [op]<typename T>(T* /*type*/, const Buffers& buffers) {
    const auto tensor = [&](Slot slot) { return static_cast<T*>(buffers[slot]); };
    if (op.pass == Pass::forward) {
      add_bias(op, tensor(Slot::x), tensor(Slot::bias), tensor(Slot::y));
    } else if (op.inner == 1) {
      sum_columns(op, tensor(Slot::dy), tensor(Slot::dbias));
    } else {
      sum_planes(op, tensor(Slot::dy), tensor(Slot::dbias));
    }
  });
}

EngineFamilies families_of(const FillOp& op) {
  return typed_families(op.dtype, [op]<typename T>(T* /*type*/, const Buffers& buffers) {
    fill_random(op, static_cast<T*>(buffers[Slot::y]));
  });
}

}  // namespace oomlab
