#include <algorithm>
#include <array>
#include <numeric>

#include <omp.h>

#include "kernels/cpu/batch_norm.hpp"
#include "kernels/cpu/loops.hpp"

// The tensor is a matrix in which a channel is one column (channels last) or the adjacent columns
// of its plane. Sums run down the columns, so every vector is full however small a plane is.

namespace oomlab {
namespace {

constexpr std::int64_t strip_width = 1024;  // a page of each row; its sums fit the first cache
using PerColumn = std::array<float, strip_width>;

struct Strip {
  std::int64_t first_row, end_row, width, stride;
};

struct ColumnSums {
  std::array<double, strip_width> first{}, second{};
};

// The sums of (a - a_centre) and of (a - a_centre) (b - b_centre).
OOMLAB_EVERY_VECTOR_WIDTH
void add_columns(Strip strip, const float* a, const float* a_centre, const float* b,
                 const float* b_centre, ColumnSums& sums) {
  constexpr std::int64_t rows_in_f32 = 64;
  for (std::int64_t start = strip.first_row; start < strip.end_row; start += rows_in_f32) {
    alignas(cache_line) PerColumn first{};
    alignas(cache_line) PerColumn second{};
    for (std::int64_t row = start; row < std::min(start + rows_in_f32, strip.end_row); ++row) {
#pragma omp simd
      for (std::int64_t column = 0; column < strip.width; ++column) {
        const std::int64_t at = row * strip.stride + column;
        const float centred = a[at] - a_centre[column];
        first[column] += centred;
        second[column] += centred * (b[at] - b_centre[column]);
      }
    }
    for (std::int64_t column = 0; column < strip.width; ++column) {
      sums.first[column] += first[column];
      sums.second[column] += second[column];
    }
  }
}

struct alignas(cache_line) Coefficients {
  PerColumn mean{}, factor{}, bias{}, slope{};
};

OOMLAB_EVERY_VECTOR_WIDTH
void normalise_columns(Strip strip, const Coefficients& of, const float* x, float* y) {
  for (std::int64_t row = strip.first_row; row < strip.end_row; ++row) {
#pragma omp simd
    for (std::int64_t column = 0; column < strip.width; ++column) {
      const std::int64_t at = row * strip.stride + column;
      y[at] = (x[at] - of.mean[column]) * of.factor[column] + of.bias[column];
    }
  }
}

OOMLAB_EVERY_VECTOR_WIDTH
void column_gradients(Strip strip, const Coefficients& of, const float* x, const float* dy,
                      float* dx) {
  for (std::int64_t row = strip.first_row; row < strip.end_row; ++row) {
#pragma omp simd
    for (std::int64_t column = 0; column < strip.width; ++column) {
      const std::int64_t at = row * strip.stride + column;
      dx[at] = (dy[at] + of.bias[column] - (x[at] - of.mean[column]) * of.slope[column]) *
               of.factor[column];
    }
  }
}

// The whole channels that one strip holds. Its rows are shared among `threads`.
class StripNorm {
 public:
  StripNorm(const Strip& strip, std::int64_t first_channel, std::int64_t plane, int threads,
            const Buffers& buffers)
      : strip_(strip),
        first_channel_(first_channel),
        plane_(plane),
        channels_(strip.width / plane),
        threads_(threads),
        buffers_(buffers) {}

  void infer() {
    for (std::int64_t channel = 0; channel < channels_; ++channel)
      aim(channel, vector(Slot::mean, channel), inverse_deviation(vector(Slot::variance, channel)));
    normalise();
  }

  // One pass, about the first rows' mean: near enough to the true one that little cancels.
  void train() {
    constexpr std::int64_t enough = 64;
    Strip head = strip_;
    head.end_row = std::min(strip_.end_row, parts_of(enough, plane_));
    ColumnSums sums;
    add_columns(head, tensor(Slot::x), of_.mean.data(), tensor(Slot::x), of_.mean.data(), sums);
    for (std::int64_t channel = 0; channel < channels_; ++channel)
      spread(of_.mean, channel, total(sums.first, channel) / count(head));

    sums = sum(Slot::x, of_.mean);
    for (std::int64_t channel = 0; channel < channels_; ++channel) {
      const double offset = total(sums.first, channel) / count(strip_);
      const double variance = total(sums.second, channel) / count(strip_) - offset * offset;
      const auto mean = static_cast<float>(of_.mean[channel * plane_] + offset);
      const float inverse = inverse_deviation(std::max(0.0, variance));
      vector(Slot::saved_mean, channel) = mean;
      vector(Slot::saved_inverse_deviation, channel) = inverse;
      aim(channel, mean, inverse);
    }
    normalise();
  }

  void differentiate() {
    for (std::int64_t channel = 0; channel < channels_; ++channel)
      spread(of_.mean, channel, vector(Slot::saved_mean, channel));
    const ColumnSums sums = sum(Slot::dy, PerColumn{});
    for (std::int64_t channel = 0; channel < channels_; ++channel) {
      const double inverse = vector(Slot::saved_inverse_deviation, channel);
      const double dbias = total(sums.first, channel);
      const double dscale = total(sums.second, channel) * inverse;
      vector(Slot::dbias, channel) = static_cast<float>(dbias);
      vector(Slot::dscale, channel) = static_cast<float>(dscale);
      spread(of_.bias, channel, -dbias / count(strip_));
      spread(of_.slope, channel, dscale * inverse / count(strip_));
      spread(of_.factor, channel, inverse * vector(Slot::scale, channel));
    }
#pragma omp parallel for num_threads(threads_)
    for (int thread = 0; thread < threads_; ++thread)
      column_gradients(share(thread), of_, tensor(Slot::x), tensor(Slot::dy), tensor(Slot::dx));
  }

 private:
  float& vector(Slot slot, std::int64_t channel) const {
    return static_cast<float*>(buffers_[slot])[first_channel_ + channel];
  }
  float* tensor(Slot slot) const {
    return static_cast<float*>(buffers_[slot]) + first_channel_ * plane_;
  }
  double count(const Strip& strip) const { return static_cast<double>(strip.end_row * plane_); }
  Strip share(int thread) const {
    return {strip_.end_row * thread / threads_, strip_.end_row * (thread + 1) / threads_,
            strip_.width, strip_.stride};
  }
  double total(const std::array<double, strip_width>& sums, std::int64_t channel) const {
    return std::reduce(sums.begin() + channel * plane_, sums.begin() + (channel + 1) * plane_);
  }
  void spread(PerColumn& columns, std::int64_t channel, double value) const {
    std::fill_n(columns.begin() + channel * plane_, plane_, static_cast<float>(value));
  }
  void aim(std::int64_t channel, float mean, float inverse) {
    spread(of_.mean, channel, mean);
    spread(of_.factor, channel, inverse * vector(Slot::scale, channel));
    spread(of_.bias, channel, vector(Slot::bias, channel));
  }

  // The threads' parts are added in order, so that every run gives the same bits.
  ColumnSums sum(Slot slot, const PerColumn& centre) const {
    ColumnSums sums;
#pragma omp parallel for ordered num_threads(threads_)
    for (int thread = 0; thread < threads_; ++thread) {
      ColumnSums part;
      add_columns(share(thread), tensor(slot), centre.data(), tensor(Slot::x), of_.mean.data(),
                  part);
#pragma omp ordered
      for (std::int64_t column = 0; column < strip_.width; ++column) {
        sums.first[column] += part.first[column];
        sums.second[column] += part.second[column];
      }
    }
    return sums;
  }

  void normalise() const {
#pragma omp parallel for num_threads(threads_)
    for (int thread = 0; thread < threads_; ++thread)
      normalise_columns(share(thread), of_, tensor(Slot::x), tensor(Slot::y));
  }

  Coefficients of_;
  Strip strip_;
  std::int64_t first_channel_, plane_, channels_;
  int threads_;
  Buffers buffers_;
};

std::int64_t columns_of_a_channel(const BatchNormOp& op) {
  return op.layout == Layout::nhwc ? 1 : element_count(spatial_axes(op.input));
}

}  // namespace

bool strips_suit(const BatchNormOp& op) {
  constexpr std::int64_t one_vector = 16;
  const std::int64_t plane = columns_of_a_channel(op);
  return op.dtype == DType::f32 && plane <= strip_width / 4 && op.input[1] * plane >= one_vector;
}

// Given enough strips, a thread finishes one while it is still in its cache.
void batch_norm_strips(const BatchNormOp& op, const Buffers& buffers) {
  const std::int64_t count = element_count(op.input);
  const std::int64_t channels = op.input[1];
  const std::int64_t plane = columns_of_a_channel(op);
  const std::int64_t step = strip_width / plane;
  const int threads = count > elements_worth_threads ? omp_get_max_threads() : 1;
  constexpr std::int64_t enough_for_a_thread = 4;
  const bool shares_rows = parts_of(channels, step) < enough_for_a_thread * threads;
  const auto run_strip = [&](std::int64_t first) {
    const Strip strip{0, count / (channels * plane), std::min(step, channels - first) * plane,
                      channels * plane};
    StripNorm norm(strip, first, plane, shares_rows ? threads : 1, buffers);
    if (op.phase == BatchNormOp::Phase::inference) norm.infer();
    if (op.phase == BatchNormOp::Phase::training) norm.train();
    if (op.phase == BatchNormOp::Phase::backward) norm.differentiate();
  };
  // Inside another region, even an idle one, OpenMP would start new threads for each strip.
  if (shares_rows) {
    for (std::int64_t first = 0; first < channels; first += step) run_strip(first);
    return;
  }
#pragma omp parallel for schedule(static) num_threads(threads)
  for (std::int64_t first = 0; first < channels; first += step) run_strip(first);
}

}  // namespace oomlab
