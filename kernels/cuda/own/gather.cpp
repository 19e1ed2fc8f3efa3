#include "kernels/cuda/own/gather.hpp"

#include <algorithm>
#include <ranges>

namespace oomlab {
namespace {

// Makes a unit of each two neighbouring ones, if no row or border parts any pair.
bool pair_units(Walk& walk) {
  WalkAxis& inner = walk.axes.back();
  if (inner.whole_stride != 1 || inner.window_stride != 1 || inner.continues) return false;
  std::vector<std::int64_t*> counts{&walk.window_offset, &inner.extent, &inner.first, &inner.end};
  for (WalkAxis& axis : walk.axes) {
    if (&axis != &inner && (axis.extent > 1 || axis.continues)) {
      counts.insert(counts.end(), {&axis.whole_stride, &axis.window_stride});
    }
  }
  if (std::ranges::any_of(counts, [](const std::int64_t* count) { return *count % 2 != 0; }))
    return false;
  for (std::int64_t* count : counts) *count /= 2;
  return true;
}

}  // namespace

GatherPlan plan_gather(Walk walk, DType dtype) {
  GatherPlan plan{.unit_bytes = static_cast<int>(size_of(dtype))};
  if (walk.count() == 0) return plan;
  while (plan.unit_bytes < chunk_bytes && pair_units(walk)) plan.unit_bytes *= 2;
  plan.count = walk.count();
  plan.window_offset = walk.window_offset;
  plan.writes_window = walk.writes_window;
  const WalkAxis* bounds = nullptr;
  for (const WalkAxis& axis : std::views::reverse(walk.axes)) {
    if (bounds == nullptr) bounds = &axis;
    plan.axes[plan.rank++] = {
        Divisor(axis.extent), axis.whole_stride, axis.window_stride, axis.step,
        bounds->first,        bounds->end,       axis.continues};
    if (!axis.continues) bounds = nullptr;
  }
  constexpr int threads = GatherKernel<char>::most_threads;
  plan.grid = {parts_of(plan.count, std::int64_t{threads} * GatherPlan::units_per_thread), threads};
  return plan;
}

}  // namespace oomlab
