#pragma once

#include <memory>

#include "kernels/device.hpp"
#include "kernels/gpu_profile.hpp"

namespace oomlab {

// The card must be claimed. Its usable memory is what is free after a first launch, less `reserve`.
// `others` is what other processes hold.
std::unique_ptr<Device> make_live_device(int index, const GpuProfile& card, DeviceInfo info,
                                         Bytes reserve, Bytes others);

}  // namespace oomlab
