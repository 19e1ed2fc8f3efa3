#pragma once

#include "kernels/cuda/own/card_tensor.hpp"
#include "kernels/cuda/own/divisor.hpp"
#include "kernels/cuda/own/team.hpp"

namespace oomlab {

// The rows of [outer, columns, inner], which run along its middle axis.
template <typename A>
struct Rows {
  Rows(std::int64_t columns, std::int64_t inner_extent)
      : runs(columns, columns % run_length<A> == 0), inner(inner_extent), stride(inner_extent) {}

  OOMLAB_KERNEL_CODE std::int64_t start(std::int64_t row) const {
    const std::int64_t position = inner.split(row);
    return row * runs.extent * stride + position;
  }

  // Calls visit(run, load, store) for each run of the share. The last two take a tensor and values.
  template <typename Thread, typename Visit>
  OOMLAB_KERNEL_CODE void for_each_run(Thread& thread, const Share& share,
                                       const Visit& visit) const {
    const std::int64_t base = start(share.row);
    OOMLAB_KEEP_LOOP
    for (std::int64_t nth = share.first; nth < runs.count; nth += share.step) {
      const Run run = runs[nth];
      visit(
          run,
          [&](const CardTensor<A>& from, RunValues<A>& values) {
            from.load(thread, base, stride, run, values);
          },
          [&](const CardTensor<A>& to, const RunValues<A>& values) {
            to.store(thread, base, stride, run, values);
          });
    }
  }

  // Adds up what part_of(run, load) gives for each run of the share.
  template <typename Partial, typename Thread, typename PartOf>
  OOMLAB_KERNEL_CODE Partial sum_runs(Thread& thread, const Share& share,
                                      const PartOf& part_of) const {
    Partial total{};
    for_each_run(thread, share, [&](const Run& run, const auto& load, const auto& /*store*/) {
      total = total + part_of(run, load);
    });
    return total;
  }

  Runs<A> runs;
  Divisor inner;
  std::int64_t stride;  // between columns
};

template <typename A, typename Visit>
OOMLAB_KERNEL_CODE void for_each_of(const Run& run, const Visit& visit) {
  OOMLAB_UNROLL
  for (int at = 0; at < run_length<A>; ++at) {
    if (run.has(at)) visit(at);
  }
}

}  // namespace oomlab
