#pragma once

#include <optional>
#include <vector>

#include "core/op.hpp"

// The ops on strided views, in one form that the CPU's and the GPU's kernels both follow.

namespace oomlab {

inline constexpr int most_view_axes = 8;

struct ViewAxis {
  // The strides are y's, then each input's. A drop's row-major index stands as its second input.
  static constexpr int views = 4;

  std::int64_t extent = 1;
  std::int64_t strides[views] = {};
};

// Innermost first, and at least one. Neighbours that every view runs straight through are merged.
using ViewAxes = std::vector<ViewAxis>;

std::int64_t element_count_of(const ViewAxes& axes);

// In y's memory order.
ViewAxes axes_of(const MapOp& op);

// In x's memory order.
struct SumAxes {
  ViewAxes kept, summed;

  // Whether an output's terms lie closer together than those of neighbouring outputs.
  bool runs_along_terms() const;
};
SumAxes axes_of(const SumOp& op);

// Whether any operand is f64, and so the arithmetic is.
bool needs_doubles(const MapOp& op);
bool needs_doubles(const SumOp& op);

// An average over whole planes is a sum, and its gradient a map. Both take dy as x and dx as y.
std::optional<Op> as_strided(const PoolOp& op);
Buffers strided_buffers(const PoolOp& op, Buffers buffers);

}  // namespace oomlab
