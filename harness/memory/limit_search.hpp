#pragma once

#include <functional>

#include "core/bytes.hpp"

namespace oomlab {

// A limit that no trace reaches.
inline constexpr Bytes endless_limit = max_bytes / 4;

// One replay's outcome, and the limits around its own under which every decision is the same.
struct LimitVerdict {
  bool completes = false;
  Bytes from = 0, to = 0;  // inclusive
};

using LimitProbe = std::function<LimitVerdict(Bytes limit)>;

struct LimitThreshold {
  Bytes bytes = 0;
  // How far the true value can lie from `bytes`: down to this for the least limit, and up to it
  // for the one from which all complete.
  Bytes bound = 0;
  Bytes widest_untried = 0;  // of the runs of limits that could change the answer

  bool is_exact() const { return widest_untried == 0; }
};

struct LimitSearch {
  LimitThreshold least;  // the least limit that completes
  LimitThreshold safe;   // the limit from which all larger ones do
  std::size_t replays = 0;
};

// Completing need not be monotonic in the limit, so this covers the limits with verdicts until both
// answers are proved or `most_replays` are spent. Nothing under `floor` completes.
LimitSearch search_limits(const LimitProbe& probe, Bytes floor, std::size_t most_replays);

}  // namespace oomlab
