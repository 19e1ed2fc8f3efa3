#pragma once

#include <cstdint>
#include <functional>
#include <optional>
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

  // The last batch before the first gap.
  std::int64_t safe_batch() const { return gaps.empty() ? max_batch : gaps.front().first - 1; }
};

// The largest value in [0, most] for which a monotonic test holds; 0 is taken to pass.
std::int64_t last_that_holds(std::int64_t most, const Fits& holds);

// Tries all of 1 to `bound` if they are at most `budget`, and samples them otherwise.
BatchSearch search_batches(std::int64_t bound, std::int64_t budget, const Fits& fits);

}  // namespace oomlab
