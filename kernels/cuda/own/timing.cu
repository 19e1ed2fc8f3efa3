#include "kernels/cuda/own/timing.hpp"

namespace oomlab {
namespace {

__device__ std::uint64_t card_nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void wait_at_gate(volatile Gate* gate, std::uint64_t most_nanoseconds) {
  const std::uint64_t start = card_nanoseconds();
  while (gate->is_open == 0) {
    if (card_nanoseconds() - start > most_nanoseconds) {
      gate->timed_out = 1;
      return;
    }
  }
}

__global__ void write_timestamp(volatile Timestamp* stamp) {
  unsigned sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  if (sm != 0) return;
  const std::uint64_t nanoseconds = card_nanoseconds();
  const auto cycles = static_cast<std::uint64_t>(clock64());
  stamp->nanoseconds = nanoseconds;
  stamp->cycles = cycles;
}

}  // namespace

cudaError_t launch_blocker(volatile Gate* gate, std::uint64_t most_nanoseconds,
                           cudaStream_t stream) {
  void* arguments[] = {&gate, &most_nanoseconds};
  return cudaLaunchKernel(reinterpret_cast<const void*>(&wait_at_gate), 1, 1, arguments, 0, stream);
}

cudaError_t launch_timestamp(volatile Timestamp* stamp, int sm_count, cudaStream_t stream) {
  void* arguments[] = {&stamp};
  return cudaLaunchKernel(reinterpret_cast<const void*>(&write_timestamp), sm_count, 1, arguments,
                          0, stream);
}

}  // namespace oomlab
