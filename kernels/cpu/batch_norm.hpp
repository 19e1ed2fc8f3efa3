#pragma once

#include <cmath>

#include "core/op.hpp"

// Our own batch norms, which are listed beside oneDNN's.

namespace oomlab {

inline float inverse_deviation(double variance) {
  return static_cast<float>(1 / std::sqrt(variance + BatchNormOp::epsilon));
}

// Batch norm of f32 with channels first, which oneDNN does not vectorise for the CPU at hand.
void batch_norm_planes(const BatchNormOp& op, const Buffers& buffers);

// Batch norm of f32 with channels last or small planes, for an op that `strips_suit`.
bool strips_suit(const BatchNormOp& op);
void batch_norm_strips(const BatchNormOp& op, const Buffers& buffers);

}  // namespace oomlab
