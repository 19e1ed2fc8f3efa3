#pragma once

#include <algorithm>
#include <span>

#include "kernels/cuda/own/card_tensor.hpp"
#include "kernels/cuda/own/divisor.hpp"
#include "kernels/cuda/own/team.hpp"
#include "kernels/formula.hpp"
#include "kernels/random.hpp"
#include "kernels/view_axes.hpp"

// Maps and sums.

namespace oomlab {

// Finds where the nth element of some axes lies in each of the first `views` views.
template <int views>
class AxisOffsets {
 public:
  explicit AxisOffsets(std::span<const ViewAxis> axes) {
    for (const ViewAxis& axis : axes) {
      axes_[rank_].extent = Divisor(axis.extent);
      std::copy_n(axis.strides, views, axes_[rank_++].strides);
    }
  }

  OOMLAB_KERNEL_CODE void add(std::int64_t nth, std::int64_t (&offsets)[views]) const {
    OOMLAB_KEEP_LOOP
    for (int axis = 0; axis < rank_; ++axis) {
      const std::int64_t coordinate = axes_[axis].extent.split(nth);
      OOMLAB_UNROLL
      for (int view = 0; view < views; ++view)
        offsets[view] += coordinate * axes_[axis].strides[view];
    }
  }

 private:
  struct Axis {
    Divisor extent;
    std::int64_t strides[views] = {};
  };

  int rank_ = 0;
  Axis axes_[most_view_axes];
};

// Some axes, with the innermost cut into runs.
template <typename A, int views>
struct StridedRuns {
  explicit StridedRuns(const ViewAxes& axes)
      : inner(axes[0]),
        runs(inner.extent, axes.size() == 1 || inner.extent % run_length<A> == 0),
        per_row(runs.count),
        outer(std::span(axes).subspan(1)),
        count(element_count_of(axes) / inner.extent * runs.count) {}

  // Adds the start of the nth run's row to `offsets`.
  OOMLAB_KERNEL_CODE Run locate(std::int64_t nth, std::int64_t (&offsets)[views]) const {
    const Run run = runs[per_row.split(nth)];
    outer.add(nth, offsets);
    return run;
  }

  ViewAxis inner;
  Runs<A> runs;
  Divisor per_row;
  AxisOffsets<views> outer;
  std::int64_t count;
};

// One run for each thread.
template <typename A>
struct MapJob {
  static constexpr int views = ViewAxis::views;

  MapJob(const MapOp& op, const Buffers& buffers)
      : runs(axes_of(op)),
        formula(op),
        inputs(static_cast<int>(op.inputs.size())),
        draws(op.function == MapOp::Function::drop),
        seed(op.seed),
        tensors{{buffers[Slot::y], op.y.dtype}},
        starts{op.y.offset} {
    for (int input = 0; input < inputs; ++input) {
      tensors[input + 1] = {buffers[map_input_slots.at(input)], op.inputs[input].dtype};
      starts[input + 1] = op.inputs[input].offset;
    }
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void operator()(Thread& thread, std::int64_t nth) const {
    std::int64_t offsets[views] = {starts[0], starts[1], starts[2], starts[3]};
    const Run run = runs.locate(nth, offsets);
    RunValues<A> values[views] = {};
    OOMLAB_UNROLL
    for (int view = 1; view < views; ++view) {
      if (view <= inputs)
        tensors[view].load(thread, offsets[view], runs.inner.strides[view], run, values[view]);
    }
    if (draws) {
      OOMLAB_UNROLL
      for (int at = 0; at < run_length<A>; ++at)
        values[2][at] = unit_random(seed, offsets[2] + run.position(at) * runs.inner.strides[2]);
    }
    formula.apply([&](auto function) {
      OOMLAB_UNROLL
      for (int at = 0; at < run_length<A>; ++at)
        values[0][at] = function(values[1][at], values[2][at], values[3][at]);
    });
    tensors[0].store(thread, offsets[0], runs.inner.strides[0], run, values[0]);
  }

  StridedRuns<A, views> runs;
  Formula<A> formula;
  int inputs;
  bool draws;
  std::uint64_t seed;
  CardTensor<A, true> tensors[views];
  std::int64_t starts[views];
};

// A row is an output, and its terms.
template <typename A>
struct SumJob {
  using Partial = A;
  static constexpr int most_threads = 1024;
  static constexpr bool finishes_alone = true;

  AxisOffsets<2> kept;
  StridedRuns<A, 2> summed;
  CardTensor<A, true> x, y;
  std::int64_t x_start, y_start;
  A alpha;

  template <typename Thread>
  OOMLAB_KERNEL_CODE A gather(Thread& thread, const Share& share) const {
    std::int64_t starts[] = {y_start, x_start};
    kept.add(share.row, starts);
    A total = 0;
    OOMLAB_KEEP_LOOP
    for (std::int64_t nth = share.first; nth < summed.count; nth += share.step) {
      std::int64_t offsets[] = {0, starts[1]};
      const Run run = summed.locate(nth, offsets);
      RunValues<A> values;
      x.load(thread, offsets[1], summed.inner.strides[1], run, values);
      A part = 0;
      OOMLAB_UNROLL
      for (const A value : values) part += value;
      total += part;
    }
    return total;
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void finish(Thread& thread, const Share& share, A total) const {
    std::int64_t starts[] = {y_start, x_start};
    kept.add(share.row, starts);
    y.store(thread, starts[0], alpha * total);
  }
};

}  // namespace oomlab
