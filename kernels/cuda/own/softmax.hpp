#pragma once

#include <limits>

#include "kernels/cuda/own/rows.hpp"
#include "kernels/scalar_math.hpp"

namespace oomlab {

// The sum of exp(x - peak).
template <typename A>
struct Exponentials {
  static constexpr A lowest = std::numeric_limits<A>::lowest();

  A peak = lowest, sum = 0;

  OOMLAB_KERNEL_CODE Exponentials operator+(const Exponentials& other) const {
    const A top = no_less_than(peak, other.peak);
    return {top, sum * exponential(peak - top) + other.sum * exponential(other.peak - top)};
  }
};

template <typename A>
struct SoftmaxJob {
  using Partial = Exponentials<A>;
  static constexpr int most_threads = 512;
  static constexpr bool finishes_alone = false;

  Rows<A> rows;
  bool is_log;
  CardTensor<A> x, y;

  template <typename Thread>
  OOMLAB_KERNEL_CODE Partial gather(Thread& thread, const Share& share) const {
    return rows.template sum_runs<Partial>(thread, share, [&](const Run& run, const auto& load) {
      RunValues<A> values;
      load(x, values);
      Partial part;
      for_each_of<A>(run, [&](int at) { part.peak = no_less_than(part.peak, values[at]); });
      for_each_of<A>(run, [&](int at) { part.sum += exponential(values[at] - part.peak); });
      return part;
    });
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void finish(Thread& thread, const Share& share, const Partial& total) const {
    const A logarithm = std::log(total.sum);
    rows.for_each_run(thread, share, [&](const Run& run, const auto& load, const auto& store) {
      RunValues<A> values;
      load(x, values);
      for_each_of<A>(run, [&](int at) {
        const A log_probability = values[at] - total.peak - logarithm;
        values[at] = is_log ? log_probability : exponential(log_probability);
      });
      store(y, values);
    });
  }
};

template <typename A>
struct SoftmaxGradientJob {
  using Partial = A;
  static constexpr int most_threads = 512;
  static constexpr bool finishes_alone = false;

  Rows<A> rows;
  bool is_log;
  CardTensor<A> y, dy, dx;

  template <typename Thread>
  OOMLAB_KERNEL_CODE A gather(Thread& thread, const Share& share) const {
    return rows.template sum_runs<Partial>(thread, share, [&](const Run& run, const auto& load) {
      RunValues<A> gradients;
      RunValues<A> values = {};
      load(dy, gradients);
      if (!is_log) load(y, values);
      A part = 0;
      for_each_of<A>(run, [&](int at) { part += gradients[at] * (is_log ? 1 : values[at]); });
      return part;
    });
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void finish(Thread& thread, const Share& share, A total) const {
    rows.for_each_run(thread, share, [&](const Run& run, const auto& load, const auto& store) {
      RunValues<A> gradients;
      RunValues<A> values;
      load(dy, gradients);
      load(y, values);
      for_each_of<A>(run, [&](int at) {
        values[at] = is_log ? gradients[at] - exponential(values[at]) * total
                            : values[at] * (gradients[at] - total);
      });
      store(dx, values);
    });
  }
};

}  // namespace oomlab
