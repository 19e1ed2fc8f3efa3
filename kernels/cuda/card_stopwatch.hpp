#pragma once

#include <memory>

#include <cuda_runtime_api.h>

#include "kernels/gpu_profile.hpp"
#include "kernels/stopwatch.hpp"

namespace oomlab {

// Times what is queued on `stream`, which must outlive it.
std::unique_ptr<Stopwatch> make_card_stopwatch(int index, const GpuProfile& card,
                                               cudaStream_t stream);

}  // namespace oomlab
