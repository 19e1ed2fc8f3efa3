#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

// The stopwatch's kernels. Their arguments lie in host memory that is mapped to the card.

namespace oomlab {

struct Gate {
  std::int32_t is_open = 0;    // set by the host
  std::int32_t timed_out = 0;  // set by the card
};

struct Timestamp {
  std::uint64_t nanoseconds = 0;
  std::uint64_t cycles = 0;
};

// Holds up the stream until the gate opens or the time is over.
cudaError_t launch_blocker(volatile Gate* gate, std::uint64_t most_nanoseconds,
                           cudaStream_t stream);

// Each SM has its own cycle counter, so only SM 0 writes. If no block runs there, none does.
cudaError_t launch_timestamp(volatile Timestamp* stamp, int sm_count, cudaStream_t stream);

}  // namespace oomlab
