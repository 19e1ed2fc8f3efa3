#pragma once

#include "kernels/cudnn/op_graph.hpp"

namespace oomlab {

// Throws Unsupported if cuDNN refuses the shape, and for inference, where its operation takes the
// inverse deviation in place of the variance.
OpGraph norm_graph(const BatchNormOp& op, const CudnnTarget& target);

// The input with the four or five axes that cuDNN wants, and the layout that goes with it.
std::pair<Shape, Layout> norm_input_for_cudnn(const BatchNormOp& op);

}  // namespace oomlab
