#pragma once

#include <memory>

#include "kernels/modules.hpp"

namespace oomlab {

std::unique_ptr<Device> open_card(int index, const LiveOptions& options);

// Its reserve is measured if nothing else holds memory on the card, and otherwise assumed.
GpuProfile capture_card(int index);

}  // namespace oomlab
