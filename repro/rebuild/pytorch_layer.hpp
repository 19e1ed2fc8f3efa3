#pragma once

#include "repro/rebuild/rebuild.hpp"

namespace oomlab {

// PyTorch's message states no shape, so its layer is the one that flags describe, or that the log
// prints beside it. Returns that layer failing on a tensor of the logged size; if it has none, the
// layer in the log's memory all the same. Nullopt if no layer is known.
std::optional<Case> rebuild_pytorch_layer(const Incident& incident, const Case& base,
                                          const LayerOverrides& supplied, const StatedStep& step);

// The size that a bare request is given, with what that assumes.
Bytes assumed_request(const Incident& incident, std::vector<std::string>& assumed);

}  // namespace oomlab
