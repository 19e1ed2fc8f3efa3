#pragma once

#include "kernels/cuda/own/divisor.hpp"
#include "kernels/cuda/own/kernel.hpp"

namespace oomlab {

// One block sums `lanes` channels, so the result is deterministic and needs no workspace.
template <typename T>
struct BiasGradientKernel {
  using Partial = Wide<T>;
  static constexpr int phases = 3;
  static constexpr int most_threads = 1024;

  std::int64_t channels;
  std::int64_t terms;  // of one channel
  Divisor inner;
  int lanes;  // divides `collectors`
  const T* dy;
  T* dbias;

  Grid grid() const {
    return {parts_of(channels, lanes), most_threads, most_threads * partial_bytes};
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void run(Thread& thread) const {
    const std::int64_t channel = thread.block * lanes + thread.index % lanes;
    if (thread.enter_phase(0) && channel < channels) {
      thread.store_shared(thread.index * partial_bytes, sum_terms(channel, thread));
    }
    if (thread.enter_phase(1) && channel < channels && thread.index < collectors) {
      thread.store_shared(thread.index * partial_bytes,
                          sum_partials(collectors, most_threads, thread));
    }
    if (thread.enter_phase(2) && channel < channels && thread.index < lanes) {
      thread.store(dbias + channel, T(sum_partials(lanes, collectors, thread)));
    }
  }

 private:
  static constexpr int collectors = 32;
  static constexpr int partial_bytes = sizeof(Partial);
  static constexpr int loads_in_flight = 4;

  template <typename Thread>
  OOMLAB_KERNEL_CODE Partial sum_terms(std::int64_t channel, Thread& thread) const {
    const std::int64_t step = most_threads / lanes;
    Partial sum = 0;
    for (std::int64_t term = thread.index / lanes; term < terms; term += step * loads_in_flight) {
      T values[loads_in_flight] = {};
      OOMLAB_UNROLL
      for (int at = 0; at < loads_in_flight; ++at) {
        std::int64_t outer = term + at * step;
        const bool exists = outer < terms;
        const std::int64_t position = inner.split(outer);
        if (exists)
          values[at] = thread.load(dy + (outer * channels + channel) * inner.value() + position);
      }
      OOMLAB_UNROLL
      for (const T& value : values) sum += Partial(value);
    }
    return sum;
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE Partial sum_partials(int step, int end, Thread& thread) const {
    Partial sum = 0;
    for (int at = thread.index; at < end; at += step) {
      sum += thread.template load_shared<Partial>(at * partial_bytes);
    }
    return sum;
  }
};

}  // namespace oomlab
