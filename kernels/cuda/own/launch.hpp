#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

#include "core/op.hpp"

namespace oomlab {

// Queues any op but a ConvOp, BatchNormOp or DenseOp, which give cudaErrorInvalidValue. None needs
// a workspace.
cudaError_t launch_own_kernel(const Op& op, const Buffers& buffers, cudaStream_t stream);

// The names of the ways in which the op can be launched, the default first. Only transposes have
// more than one: the tile shapes that apply.
std::vector<std::string> own_kernel_variants(const Op& op);

// `variant` is an index into own_kernel_variants(op).
cudaError_t launch_own_kernel(const Op& op, std::size_t variant, const Buffers& buffers,
                              cudaStream_t stream);

// The part of launch_own_kernel for core/network_ops.hpp. Any other op gives nullopt.
std::optional<cudaError_t> launch_network_kernel(const Op& op, const Buffers& buffers,
                                                 cudaStream_t stream);

}  // namespace oomlab
