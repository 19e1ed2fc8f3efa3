#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

// Finding the largest batch when fitting is not monotonic: an engine's workspace can shrink as the
// batch grows, and so can an allocator's waste.

namespace oomlab {

using Fits = std::function<bool(std::int64_t batch)>;
using BatchRange = std::pair<std::int64_t, std::int64_t>;

struct BatchSearch {
  std::int64_t max_batch = 0;    // 0 if none fits
  bool is_complete = false;      // every candidate was tried
  std::vector<BatchRange> gaps;  // below max_batch; all of them only if complete
  std::int64_t probes = 0;
  bool is_largest = false;  // every larger candidate was tried

  // The last batch before the first gap.
  std::int64_t safe_batch() const { return gaps.empty() ? max_batch : gaps.front().first - 1; }
};

// The largest value in [0, most] for which a monotonic test holds; 0 is taken to pass.
std::int64_t last_that_holds(std::int64_t most, const Fits& holds);

// Tries all of 1 to `bound` if they are at most `budget`, and samples them otherwise.
BatchSearch search_batches(std::int64_t bound, std::int64_t budget, const Fits& fits);

// As last_that_holds, for a size that is nearly linear in the batch: a few evaluations find it.
std::int64_t last_within(std::int64_t most, double room,
                         const std::function<double(std::int64_t)>& size);

// For trials too dear to try every smaller value. Comes down from `bound` in strides to an edge,
// then tries the values above it, nearest first, until `budget` probes are spent. Values that are
// not possible cost nothing.
BatchSearch scan_down(
    std::int64_t bound, std::int64_t budget, const Fits& fits,
    const Fits& is_possible = [](std::int64_t) { return true; });

}  // namespace oomlab
