#pragma once

#include <memory>

#include "kernels/device.hpp"
#include "kernels/gpu_profile.hpp"

namespace oomlab {

// A GPU that is not there: its memory is counted, and the real cuDNN lists its engines.
std::unique_ptr<Device> make_planned_device(const GpuProfile& profile);

}  // namespace oomlab
