#pragma once

#include "kernels/cudnn/op_graph.hpp"

namespace oomlab {

// Throws Unsupported if cuDNN refuses the shape.
OpGraph conv_graph(const ConvOp& op, const CudnnTarget& target);

}  // namespace oomlab
