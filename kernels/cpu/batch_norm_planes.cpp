#include <algorithm>

#include "kernels/cpu/batch_norm.hpp"
#include "kernels/cpu/loops.hpp"

namespace oomlab {
namespace {

// One channel: a plane in each sample.
struct Planes {
  std::int64_t samples, size, stride;
};

// Sums are kept in f32 for this many terms, and in f64 beyond.
constexpr std::int64_t short_sum = 4096;

struct Moments {
  double first = 0, second = 0;
};

// The sums of (a - a_centre) and of (a - a_centre) (b - b_centre).
OOMLAB_EVERY_VECTOR_WIDTH
Moments centred_moments(Planes planes, const float* a, float a_centre, const float* b,
                        float b_centre) {
  Moments moments;
  for (std::int64_t sample = 0; sample < planes.samples; ++sample) {
    const std::int64_t end = sample * planes.stride + planes.size;
    for (std::int64_t start = end - planes.size; start < end; start += short_sum) {
      const std::int64_t stop = std::min(start + short_sum, end);
      float first = 0;
      float second = 0;
#pragma omp simd reduction(+ : first, second)
      for (std::int64_t at = start; at < stop; ++at) {
        first += a[at] - a_centre;
        second += (a[at] - a_centre) * (b[at] - b_centre);
      }
      moments.first += first;
      moments.second += second;
    }
  }
  return moments;
}

OOMLAB_EVERY_VECTOR_WIDTH
void normalise_plane(std::int64_t size, const float* x, float mean, float factor, float bias,
                     float* y) {
#pragma omp simd
  for (std::int64_t at = 0; at < size; ++at) y[at] = (x[at] - mean) * factor + bias;
}

OOMLAB_EVERY_VECTOR_WIDTH
void plane_gradient(std::int64_t size, const float* x, float mean, float slope, const float* dy,
                    float dy_mean, float factor, float* dx) {
#pragma omp simd
  for (std::int64_t at = 0; at < size; ++at)
    dx[at] = (dy[at] - dy_mean - (x[at] - mean) * slope) * factor;
}

class PlaneNorm {
 public:
  PlaneNorm(const Planes& planes, const Buffers& buffers)
      : planes_(planes),
        buffers_(buffers),
        count_(static_cast<double>(planes.samples * planes.size)) {}

  void infer(std::int64_t channel, std::int64_t sample) const {
    normalise(channel, sample, vector(Slot::mean, channel),
              inverse_deviation(vector(Slot::variance, channel)));
  }

  // One pass, about the first plane's mean: near enough to the true one that little cancels.
  void train(std::int64_t channel) const {
    const float* x = plane(Slot::x, channel);
    const auto centre = static_cast<float>(centred_moments({1, planes_.size, 0}, x, 0, x, 0).first /
                                           static_cast<double>(planes_.size));
    const Moments moments = centred_moments(planes_, x, centre, x, centre);
    const double offset = moments.first / count_;
    const auto mean = static_cast<float>(centre + offset);
    const float inverse =
        inverse_deviation(std::max(0.0, moments.second / count_ - offset * offset));
    vector(Slot::saved_mean, channel) = mean;
    vector(Slot::saved_inverse_deviation, channel) = inverse;
    for (std::int64_t sample = planes_.samples; sample-- > 0;)
      normalise(channel, sample, mean, inverse);
  }

  void differentiate(std::int64_t channel) const {
    const float mean = vector(Slot::saved_mean, channel);
    const float inverse = vector(Slot::saved_inverse_deviation, channel);
    const Moments sums =
        centred_moments(planes_, plane(Slot::dy, channel), 0, plane(Slot::x, channel), mean);
    vector(Slot::dbias, channel) = static_cast<float>(sums.first);
    vector(Slot::dscale, channel) = static_cast<float>(sums.second * inverse);
    for (std::int64_t sample = planes_.samples; sample-- > 0;) {
      plane_gradient(planes_.size, plane(Slot::x, channel, sample), mean,
                     static_cast<float>(sums.second * inverse * inverse / count_),
                     plane(Slot::dy, channel, sample), static_cast<float>(sums.first / count_),
                     inverse * vector(Slot::scale, channel), plane(Slot::dx, channel, sample));
    }
  }

 private:
  float& vector(Slot slot, std::int64_t channel) const {
    return static_cast<float*>(buffers_[slot])[channel];
  }
  float* plane(Slot slot, std::int64_t channel, std::int64_t sample = 0) const {
    return static_cast<float*>(buffers_[slot]) + sample * planes_.stride + channel * planes_.size;
  }
  void normalise(std::int64_t channel, std::int64_t sample, float mean, float inverse) const {
    normalise_plane(planes_.size, plane(Slot::x, channel, sample), mean,
                    inverse * vector(Slot::scale, channel), vector(Slot::bias, channel),
                    plane(Slot::y, channel, sample));
  }

  Planes planes_;
  Buffers buffers_;
  double count_;
};

}  // namespace

// A thread finishes one channel, last sample first, while the channel is still in its cache.
void batch_norm_planes(const BatchNormOp& op, const Buffers& buffers) {
  const std::int64_t samples = op.input[0];
  const std::int64_t channels = op.input[1];
  const std::int64_t size = element_count(spatial_axes(op.input));
  const PlaneNorm norm({samples, size, channels * size}, buffers);
  const bool threaded = samples * channels * size > elements_worth_threads;
  if (op.phase == BatchNormOp::Phase::inference) {
#pragma omp parallel for collapse(2) schedule(static) if (threaded)
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      for (std::int64_t channel = 0; channel < channels; ++channel) norm.infer(channel, sample);
    }
    return;
  }
#pragma omp parallel for schedule(static) if (threaded)
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    if (op.phase == BatchNormOp::Phase::training) {
      norm.train(channel);
    } else {
      norm.differentiate(channel);
    }
  }
}

}  // namespace oomlab
