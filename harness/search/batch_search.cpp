#include "harness/search/batch_search.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace oomlab {
namespace {

BatchSearch try_all(std::int64_t bound, const Fits& fits) {
  BatchSearch search{.is_complete = true, .probes = bound, .is_largest = true};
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

std::int64_t last_within(std::int64_t most, double room,
                         const std::function<double(std::int64_t)>& size) {
  constexpr int most_secants = 10;
  std::int64_t least = 0;
  std::pair<double, double> last, before;  // a value and its size
  for (int round = 0; least < most; ++round) {
    std::int64_t next = round < 2 ? least + 1 : most - (most - least) / 2;
    if (round >= 2 && round < most_secants && last.second != before.second) {
      const double slope = (last.second - before.second) / (last.first - before.first);
      next = static_cast<std::int64_t>(std::clamp(last.first + (room - last.second) / slope,
                                                  static_cast<double>(least + 1),
                                                  static_cast<double>(most)));
    }
    before = std::exchange(last, {static_cast<double>(next), size(next)});
    if (last.second <= room) {
      least = next;
    } else {
      most = next - 1;
    }
  }
  return least;
}

BatchSearch scan_down(std::int64_t bound, std::int64_t budget, const Fits& fits,
                      const Fits& is_possible) {
  // Workspace and fragmentation mostly cost a few percent of the bound.
  constexpr std::int64_t strides = 100;
  constexpr int misses_per_doubling = 12;
  BatchSearch search;
  std::map<std::int64_t, bool> tried;
  const auto probe = [&](std::int64_t value) {
    while (value > 0 && !is_possible(value)) --value;
    if (value == 0) return true;
    const auto [entry, is_new] = tried.try_emplace(value);
    if (is_new) entry->second = fits(value);
    if (entry->second) search.max_batch = std::max(search.max_batch, value);
    return entry->second;
  };
  std::int64_t stride = (bound + strides - 1) / strides;
  std::int64_t passes = bound;
  std::int64_t fails = bound + 1;
  for (int misses = 1; !probe(passes); ++misses) {
    fails = std::exchange(passes, std::max<std::int64_t>(0, passes - stride));
    if (misses % misses_per_doubling == 0) stride *= 2;
  }
  last_that_holds(fails - passes - 1, [&](std::int64_t more) { return probe(passes + more); });
  std::int64_t next = search.max_batch + 1;
  for (; next <= bound; ++next) {
    if (tried.contains(next) || !is_possible(next)) continue;
    if (std::ssize(tried) >= budget) break;
    probe(next);
  }
  search.is_largest = next > bound;
  search.probes = std::ssize(tried);
  return search;
}

BatchSearch search_batches(std::int64_t bound, std::int64_t budget, const Fits& fits) {
  return bound <= budget ? try_all(bound, fits) : sample(bound, fits);
}

}  // namespace oomlab
