#pragma once

#include <vector>

#include "kernels/cudnn/op_graph.hpp"

// The engines of cuDNN's graph API, for a planned or a live card.

namespace oomlab {

// Not cached. Throws Unsupported as Device::engines does.
std::vector<Engine> conv_engines(const ConvOp& op, EngineScope scope, const CudnnTarget& target);

// The graph API's engines, without ranks: no framework runs them. Empty if it has none.
std::vector<Engine> norm_graph_engines(const BatchNormOp& op, const CudnnTarget& target);

}  // namespace oomlab
