#pragma once

#include <memory>

#include "kernels/modules.hpp"

namespace oomlab {

// Free memory that a case may not take, because each kernel is loaded into it at its first launch.
// Assumed, not measured.
inline constexpr Bytes default_live_reserve = 512_MiB;

std::unique_ptr<Device> make_live_device(int index, const LiveOptions& options);

// Its reserve is measured if nothing else holds memory on the card, and otherwise assumed.
GpuProfile capture_card(int index);

}  // namespace oomlab
