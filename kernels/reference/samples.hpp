#pragma once

#include <vector>

#include "core/op.hpp"

namespace oomlab {

// Small ops of core/network_ops.hpp that between them take every path through the kernels.
std::vector<Op> sample_network_ops(DType dtype);

// The same ops at sizes from real networks.
std::vector<Op> large_network_ops(DType dtype);

// "softmax forward, f16 log [3,296,1]", to tell the samples apart.
std::string label_of(const Op& op);

// Values that an operand can hold, and that reach every piece of a curve.
FillOp sample_fill(const Op& op, const Operand& operand, std::uint64_t seed);

}  // namespace oomlab
