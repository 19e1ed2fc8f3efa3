#include "harness/memory/limit_search.hpp"

#include <algorithm>
#include <vector>

#include "core/errors.hpp"

namespace oomlab {
namespace {

class LimitCover {
 public:
  LimitCover(const LimitProbe& probe, Bytes floor) : probe_(probe) {
    const LimitVerdict top = probe(endless_limit);
    if (!top.completes)
      throw InputError("the trace needs more than {}", format_size(endless_limit));
    floor = std::max<Bytes>(floor, 1);
    known_ = {{false, 0, floor - 1}, {true, std::max(top.from, floor), endless_limit}};
  }

  LimitSearch search(std::size_t most_replays) && {
    // The least limit may have two thirds of the replays, and whatever the other leaves.
    while (replays_ < most_replays * 2 / 3 && narrow(below_least())) {
    }
    while (replays_ < most_replays && (narrow(above_failures()) || narrow(below_least()))) {
    }
    const Gaps below = below_least();
    const Gaps above = above_failures();
    LimitSearch result{.replays = replays_};
    result.least.bytes = result.least.bound = known_[below.end].from;
    result.safe.bytes = result.safe.bound = known_[above.begin + 1].from;
    for (std::size_t gap = below.end; gap-- > below.begin;)
      note(result.least, gap, known_[gap].to + 1);
    for (std::size_t gap = above.begin; gap < above.end; ++gap)
      note(result.safe, gap, known_[gap + 1].from);
    return result;
  }

 private:
  // Gap i lies between verdicts i and i + 1, and may be empty. `edge` is beside the answer so far.
  struct Gaps {
    std::size_t begin, end, edge;
  };

  Bytes width(std::size_t gap) const { return known_[gap + 1].from - known_[gap].to - 1; }

  void note(LimitThreshold& threshold, std::size_t gap, Bytes bound) const {
    if (width(gap) == 0) return;
    threshold.bound = bound;
    threshold.widest_untried = std::max(threshold.widest_untried, width(gap));
  }

  Gaps below_least() const {
    std::size_t first = 0;
    while (!known_[first].completes) ++first;
    return {0, first, first - 1};
  }

  Gaps above_failures() const {
    std::size_t last = known_.size() - 1;
    while (known_[last].completes) --last;
    return {last, known_.size() - 1, last};
  }

  // Bisects towards the answer, then halves the widest gap, so that stopping early leaves an even
  // sample. False if no gap is left.
  bool narrow(const Gaps& gaps) {
    std::size_t chosen = gaps.edge;
    if (width(chosen) == 0) {
      for (std::size_t gap = gaps.begin; gap < gaps.end; ++gap) {
        if (width(gap) > width(chosen)) chosen = gap;
      }
    }
    if (width(chosen) == 0) return false;
    LimitVerdict verdict = probe_(known_[chosen].to + 1 + width(chosen) / 2);
    ++replays_;
    verdict.from = std::max(verdict.from, known_[chosen].to + 1);
    verdict.to = std::min(verdict.to, known_[chosen + 1].from - 1);
    const auto added =
        known_.insert(known_.begin() + static_cast<std::ptrdiff_t>(chosen) + 1, verdict);
    merge_with_next(added);
    merge_with_next(known_.begin() + static_cast<std::ptrdiff_t>(chosen));
    return true;
  }

  void merge_with_next(std::vector<LimitVerdict>::iterator verdict) {
    const auto next = verdict + 1;
    if (verdict->completes != next->completes || verdict->to + 1 != next->from) return;
    verdict->to = next->to;
    known_.erase(next);
  }

  const LimitProbe& probe_;
  std::vector<LimitVerdict> known_;  // in rising order: the first fails, the last completes
  std::size_t replays_ = 1;
};

}  // namespace

LimitSearch search_limits(const LimitProbe& probe, Bytes floor, std::size_t most_replays) {
  return LimitCover(probe, floor).search(most_replays);
}

}  // namespace oomlab
