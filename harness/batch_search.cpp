#include "harness/batch_search.hpp"

#include <algorithm>

namespace oomlab {
namespace {

BatchSearch try_all(std::int64_t bound, const Fits& fits) {
  BatchSearch search{.is_complete = true, .probes = bound};
  for (std::int64_t batch = 1; batch <= bound; ++batch) {
    if (!fits(batch)) continue;
    if (batch > search.max_batch + 1) search.gaps.emplace_back(search.max_batch + 1, batch - 1);
    search.max_batch = batch;
  }
  return search;
}

// Down from the bound on a coarse grid, then on finer ones just above the best so far.
BatchSearch sample(std::int64_t bound, const Fits& fits) {
  constexpr std::int64_t points = 128;
  // Each finer grid spans this many steps of the one before, to cross narrow gaps.
  constexpr std::int64_t overlap = 4;
  BatchSearch search;
  const auto probe = [&](std::int64_t batch) {
    ++search.probes;
    if (fits(batch)) search.max_batch = batch;
    return search.max_batch == batch;
  };
  for (std::int64_t top = bound, step = 0; step != 1 && search.max_batch < bound;) {
    const std::int64_t floor = search.max_batch;
    step = (top - floor + points - 1) / points;
    for (std::int64_t batch = top; batch > floor && !probe(batch);) batch -= step;
    top = std::min(bound, search.max_batch + overlap * step);
  }
  return search;
}

}  // namespace

std::int64_t last_that_holds(std::int64_t most, const Fits& holds) {
  std::int64_t least = 0;
  while (least < most) {
    const std::int64_t middle = most - (most - least) / 2;
    if (holds(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

BatchSearch search_batches(std::int64_t bound, std::int64_t budget, const Fits& fits) {
  return bound <= budget ? try_all(bound, fits) : sample(bound, fits);
}

}  // namespace oomlab
