#pragma once

#include "core/placement.hpp"

// The part of place_layer for the layers that move a window over spatial axes.

namespace oomlab {

void place_conv(const Layer& layer, PlacedLayer& placed);
void place_pool(const Layer& layer, PlacedLayer& placed);
void place_resize(const Layer& layer, std::span<const Activation> inputs, PlacedLayer& placed);

}  // namespace oomlab
