#pragma once

#include <algorithm>
#include <vector>

#include "core/op.hpp"

// The ops that only move data, in one form that the CPU's and the GPU's kernels both follow.

namespace oomlab {

// A walk visits every element of one tensor, the whole, and pairs it with an element of another,
// the window, or with none.
struct WalkAxis {
  std::int64_t extent = 1;
  std::int64_t whole_stride = 0;
  std::int64_t window_stride = 0;
  // An element has a partner if, on each axis, first <= position < end. The position is the
  // coordinate times `step`, plus that of the axis before if this one continues it.
  std::int64_t step = 1;
  std::int64_t first = 0;
  std::int64_t end = extent;
  bool continues = false;

  bool is_unbounded() const { return !continues && step == 1 && first <= 0 && end >= extent; }
};

struct Walk {
  std::vector<WalkAxis> axes;  // outermost first, at least one
  std::int64_t window_offset = 0;
  // Otherwise it writes the whole, with zeros where there is no partner.
  bool writes_window = false;

  std::int64_t count() const {
    std::int64_t product = 1;
    for (const WalkAxis& axis : axes) product *= axis.extent;
    return product;
  }

  // Appends an axis, merged into the last one if both tensors run straight through the two.
  void add(WalkAxis axis) {
    if (axis.is_unbounded() && !axes.empty()) {
      if (axis.extent == 1) return;
      WalkAxis& last = axes.back();
      if (last.extent == 1 && last.is_unbounded()) {
        last = axis;
        return;
      }
      if (!last.continues && last.whole_stride == axis.whole_stride * axis.extent &&
          last.window_stride == axis.window_stride * axis.extent) {
        last = {last.extent * axis.extent, axis.whole_stride,     axis.window_stride, 1,
                last.first * axis.extent,  last.end * axis.extent};
        return;
      }
    }
    axes.push_back(axis);
  }
};

// The whole is the output. The window's innermost axis is the one whose stride is 1.
inline Walk walk_of(const TransposeOp& op) {
  const Shape output = op.output();
  const Shape to = strides_of(output);
  const Shape from = permuted(strides_of(op.input), op.perm);
  Walk walk{{{1, 1, 1}}};
  for (std::size_t axis = 0; axis < output.size(); ++axis) {
    walk.add({output[axis], to[axis], from[axis]});
  }
  return walk;
}

inline Walk walk_of(const PadOp& op) {
  const Shape output = op.output();
  const Shape to = strides_of(output);
  const Shape from = strides_of(op.input);
  Walk walk{{{1, 1, 1}}};
  for (std::size_t axis = 0; axis < output.size(); ++axis) {
    walk.add(
        {output[axis], to[axis], from[axis], 1, op.before[axis], op.before[axis] + op.input[axis]});
    walk.window_offset -= op.before[axis] * from[axis];
  }
  return walk;
}

// The whole is the batched tensor. The walk follows the other one, a row of it at a time, so that
// what a block takes from a cache line is taken before the line is dropped.
inline Walk walk_of(const SpaceToBatchOp& op) {
  const Shape batched = op.batched();
  const Shape whole = strides_of(batched, op.layout);
  const Shape window = strides_of(op.space, op.layout);
  const Shape phases = strides_of(op.block);
  const WalkAxis channels{op.space[1], whole[1], window[1]};
  Walk walk{{{op.space[0], whole[0], window[0]}}, 0, op.inverse};
  if (op.layout == Layout::nchw) walk.add(channels);
  for (std::size_t axis = 0; axis < op.block.size(); ++axis) {
    const std::int64_t block = op.block[axis];
    const std::int64_t stride = window[axis + 2];
    walk.axes.push_back({block, phases[axis] * op.space[0] * whole[0], stride});
    walk.axes.push_back({batched[axis + 2], whole[axis + 2], block * stride, block, op.before[axis],
                         op.before[axis] + op.space[axis + 2], true});
    walk.window_offset -= op.before[axis] * stride;
  }
  if (op.layout == Layout::nhwc) walk.add(channels);
  return walk;
}

// A transpose that changes the innermost axis, as a stack of matrices. The input's rows are
// contiguous, and so are the output's columns.
struct MatrixStack {
  std::vector<WalkAxis> outer;
  WalkAxis rows, columns;
};

inline bool keeps_innermost_axis(const Walk& walk) { return walk.axes.back().window_stride == 1; }

inline MatrixStack matrices_of(const Walk& transpose) {
  MatrixStack stack{transpose.axes, transpose.axes.back()};
  stack.outer.pop_back();
  const auto columns = std::ranges::find(stack.outer, 1, &WalkAxis::window_stride);
  stack.columns = *columns;
  stack.outer.erase(columns);
  return stack;
}

}  // namespace oomlab
