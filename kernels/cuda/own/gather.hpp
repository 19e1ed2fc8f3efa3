#pragma once

#include "core/op.hpp"
#include "kernels/cuda/own/divisor.hpp"
#include "kernels/cuda/own/kernel.hpp"
#include "kernels/walk.hpp"

namespace oomlab {

// A Walk in units of `unit_bytes`, innermost axis first.
struct GatherPlan {
  struct Axis {
    Divisor extent;
    std::int64_t whole_stride = 0, window_stride = 0, step = 1, first = 0, end = 0;
    bool continued = false;  // the next axis adds to this one's position, and has the bounds
  };
  static constexpr int units_per_thread = 4;

  Grid grid;
  int unit_bytes = 0;
  std::int64_t count = 0;
  std::int64_t window_offset = 0;
  bool writes_window = false;
  int rank = 0;
  Axis axes[TransposeOp::max_rank + 1];
};

GatherPlan plan_gather(Walk walk, DType dtype);

// Pad, space-to-batch and back, and transposes that keep the innermost axis.
template <typename Unit>
struct GatherKernel {
  static constexpr int phases = 1;
  static constexpr int most_threads = 256;

  GatherPlan plan;
  const Unit* x;
  Unit* y;

  template <typename Thread>
  OOMLAB_KERNEL_CODE void run(Thread& thread) const {
    constexpr int units = GatherPlan::units_per_thread;
    Place places[units];
    OOMLAB_UNROLL
    for (int unit = 0; unit < units; ++unit) {
      const std::int64_t index = (thread.block * units + unit) * thread.count + thread.index;
      places[unit] = {index, 0, plan.window_offset, 0, index < plan.count, index < plan.count};
    }
    for (int axis = 0; axis < plan.rank; ++axis) {
      OOMLAB_UNROLL
      for (Place& place : places) descend(plan.axes[axis], place);
    }
    // Every load is issued before the first store waits for one.
    Unit values[units] = {};
    OOMLAB_UNROLL
    for (int unit = 0; unit < units; ++unit) {
      const Place& place = places[unit];
      if (place.has_partner)
        values[unit] = thread.load(x + (plan.writes_window ? place.whole : place.window));
    }
    OOMLAB_UNROLL
    for (int unit = 0; unit < units; ++unit) {
      const Place& place = places[unit];
      if (plan.writes_window ? place.has_partner : place.exists) {
        thread.store(y + (plan.writes_window ? place.window : place.whole), values[unit]);
      }
    }
  }

 private:
  struct Place {
    std::int64_t rest, whole, window, position;
    bool exists, has_partner;
  };

  static OOMLAB_KERNEL_CODE void descend(const GatherPlan::Axis& axis, Place& place) {
    const std::int64_t coordinate = axis.extent.split(place.rest);
    place.whole += coordinate * axis.whole_stride;
    place.window += coordinate * axis.window_stride;
    place.position += coordinate * axis.step;
    if (axis.continued) return;
    if (place.position < axis.first || place.position >= axis.end) place.has_partner = false;
    place.position = 0;
  }
};

}  // namespace oomlab
