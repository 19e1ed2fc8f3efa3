#pragma once

#include "kernels/cuda/own/kernel.hpp"

namespace oomlab {

// Calls job(thread, index) for each index below `count`.
template <typename Job>
struct EachKernel {
  static constexpr int phases = 1;
  static constexpr int most_threads = 256;

  Job job;
  std::int64_t count;

  Grid grid() const { return {parts_of(count, most_threads), most_threads}; }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void run(Thread& thread) const {
    const std::int64_t index = thread.block * thread.count + thread.index;
    if (index < count) job(thread, index);
  }
};

}  // namespace oomlab
