#pragma once

#include "kernels/reference/reference.hpp"

// The parts of reference_for that have files of their own.

namespace oomlab {

Reference reference_of(const ConvOp& op, const Buffers& inputs);
Reference reference_of(const BatchNormOp& op, const Buffers& inputs);
Reference reference_of(const MapOp& op, const Buffers& inputs);
Reference reference_of(const SumOp& op, const Buffers& inputs);
Reference reference_of(const PoolOp& op, const Buffers& inputs);
Reference reference_of(const ResizeOp& op, const Buffers& inputs);
Reference reference_of(const LayerNormOp& op, const Buffers& inputs);
Reference reference_of(const SoftmaxOp& op, const Buffers& inputs);
Reference reference_of(const LikelihoodOp& op, const Buffers& inputs);

}  // namespace oomlab
