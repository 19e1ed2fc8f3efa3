// What the stopwatch needs: mapped memory, the flush and its two kernels.

#include "kernels/cuda/own/timing.hpp"

#include <cstdlib>

#include "tests/kernels/cuda/fake/card.hpp"

using namespace oomlab;
using namespace oomlab::fake_cuda;

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  if (card().sticky != cudaSuccess) return card().sticky;
  *pointer = std::malloc(bytes);
  card().count_handle(1);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* pointer) {
  if (card().gate != nullptr) card().breach("mapped memory is freed under a running kernel");
  std::free(pointer);
  card().count_handle(-1);
  return card().sticky;
}

cudaError_t cudaMemsetAsync(void* pointer, int /*value*/, size_t bytes, cudaStream_t stream) {
  card().require(pointer, bytes, "a memset's destination");
  card().counts.flushed_bytes += static_cast<std::int64_t>(bytes);
  card().clocks_ms.at(stream) += 1;
  return card().sticky;
}

cudaError_t oomlab::launch_blocker(volatile Gate* gate, std::uint64_t, cudaStream_t) {
  if (card().sticky == cudaSuccess) card().gate = gate;
  return card().sticky;
}

cudaError_t oomlab::launch_timestamp(volatile Timestamp* stamp, int, cudaStream_t stream) {
  const double nanoseconds = 1e6 * (card().clocks_ms.at(stream) += 0.001);
  const auto mhz = static_cast<double>(number_setting("CLOCK_MHZ", card_model().sm_clock_mhz));
  stamp->nanoseconds = static_cast<std::uint64_t>(nanoseconds);
  stamp->cycles = static_cast<std::uint64_t>(nanoseconds * mhz / 1000);
  return card().sticky;
}
