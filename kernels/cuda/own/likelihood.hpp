#pragma once

#include "kernels/cuda/own/rows.hpp"
#include "kernels/scalar_math.hpp"

namespace oomlab {

// One row, whose terms are the labels.
template <typename A>
struct LikelihoodJob {
  using Partial = A;
  static constexpr int most_threads = 1024;
  static constexpr bool finishes_alone = true;

  Rows<A> rows;
  std::int64_t count;
  const double* labels;
  CardTensor<A> x, y;

  template <typename Thread>
  OOMLAB_KERNEL_CODE A gather(Thread& thread, const Share& share) const {
    A total = 0;
    OOMLAB_KEEP_LOOP
    for (std::int64_t row = share.first; row < count; row += share.step) {
      const std::int64_t label = class_of(thread.load(labels + row), rows.runs.extent);
      total += x.load(thread, rows.start(row) + label * rows.stride);
    }
    return total;
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void finish(Thread& thread, const Share& /*share*/, A total) const {
    y.store(thread, 0, -total / A(count));
  }
};

template <typename A>
struct LikelihoodGradientJob {
  Divisor classes, inner;
  A weight;
  const double* labels;
  CardTensor<A> dx;

  template <typename Thread>
  OOMLAB_KERNEL_CODE void operator()(Thread& thread, std::int64_t index) const {
    std::int64_t outer = index;
    const std::int64_t position = inner.split(outer);
    const std::int64_t own = classes.split(outer);
    const double label = thread.load(labels + outer * inner.value() + position);
    dx.store(thread, index, class_of(label, classes.value()) == own ? weight : 0);
  }
};

}  // namespace oomlab
