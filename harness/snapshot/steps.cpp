#include "harness/snapshot/steps.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "harness/memory/pytorch_sizes.hpp"

namespace oomlab {
namespace {

// The times at which one kind of request was made, on a clock that counts allocations.
using Beats = std::vector<std::uint32_t>;

// The usual distance, if the request keeps to it for at least half of the trace.
std::optional<std::uint32_t> period_of(const Beats& beats, std::size_t duration, bool is_sized) {
  constexpr std::size_t fewest_gaps = 3;
  if (beats.size() <= fewest_gaps) return std::nullopt;
  Beats gaps(beats.size());
  std::adjacent_difference(beats.begin(), beats.end(), gaps.begin());
  gaps.erase(gaps.begin());
  std::ranges::sort(gaps);
  const std::uint32_t period = gaps[(gaps.size() - 1) / 2];
  // There are many sizes, so a few uses of one prove something only if they are exactly even.
  const std::uint32_t slack = is_sized && beats.size() < 16 ? 0 : period / 10;
  std::erase_if(gaps,
                [&](std::uint32_t gap) { return gap < period - slack || gap > period + slack; });
  const bool is_regular = gaps.size() + 1 >= fewest_gaps &&
                          3 * gaps.size() >= 2 * (beats.size() - 1) &&
                          2 * std::accumulate(gaps.begin(), gaps.end(), std::size_t{}) >= duration;
  // A loop that ended early in the trace was setting things up.
  const bool goes_on =
      duration - beats.back() <= std::max<std::size_t>(2 * std::size_t{period}, duration / 4);
  return is_regular && goes_on ? std::optional(period) : std::nullopt;
}

// How a figure moved from each step to the next.
struct Trend {
  std::int64_t gain = 0, in_this_step = 0;
  std::size_t rises = 0, falls = 0, last_rise = 0;

  void end_step(std::size_t step) {
    if (in_this_step > 0) last_rise = step;
    rises += in_this_step > 0 ? 1 : 0;
    falls += in_this_step < 0 ? 1 : 0;
    gain += std::exchange(in_this_step, 0);
  }

  // What is set up once rises once, and a cache that fills stops rising.
  bool keeps_rising(std::size_t fewest_rises, std::size_t steps) const {
    return gain > 0 && rises >= fewest_rises && 5 * falls <= rises && 4 * last_rise > 3 * steps;
  }
};

}  // namespace

std::vector<std::size_t> find_steps(const Snapshot& snapshot, const History& history) {
  // A request is known by its stack and size, and, since inputs may vary, by its stack alone.
  std::map<std::pair<StackId, Bytes>, Beats> requests;
  std::vector<std::size_t> events;
  for (std::size_t index = history.older_events; index < history.events.size(); ++index) {
    if (history.events[index].action != SnapshotEntry::Action::alloc) continue;
    const LiveBlock& block = history.allocations[history.events[index].subject].block;
    requests[{block.stack, block.requested}].push_back(events.size());
    if (block.stack != 0) requests[{block.stack, 0}].push_back(events.size());
    events.push_back(index);
  }
  std::map<std::uint32_t, std::vector<const Beats*>> by_period;
  std::size_t most_votes = 0, commonest = 0;
  std::optional<StackId> regular_stack;
  for (const auto& [request, beats] : requests) {
    // A stack that recurs evenly votes once, whatever its sizes.
    if (regular_stack == request.first) continue;
    const std::optional<std::uint32_t> period =
        period_of(beats, events.size(), request.second != 0);
    if (!period || (*period == 1 && request.second == 0)) continue;
    if (request.second == 0) regular_stack = request.first;
    by_period[*period].push_back(&beats);
    if (const std::size_t votes = by_period[*period].size() * beats.size(); votes > most_votes) {
      most_votes = votes;
      commonest = *period;
    }
  }
  // Shorter periods are layers. Longer ones that few requests keep are logging and the like.
  constexpr std::size_t most_layers = 200;
  for (const auto& [period, voters] : std::views::reverse(by_period)) {
    if (4 * voters.size() < by_period.at(commonest).size() || period > most_layers * commonest)
      continue;
    const Beats& beats =
        *std::ranges::min(voters, {}, [](const Beats* voter) { return voter->front(); });
    // A trace that ends before its first forward pass does has only layers to repeat.
    const bool is_one_pass =
        beats.size() <= most_layers &&
        std::ranges::all_of(std::views::iota(beats.front(), beats.back()), [&](std::size_t time) {
          const RecordedBlock& made = history.allocations[history.events[events[time]].subject];
          return snapshot.stacks[made.block.stack].walks_layers;
        });
    if (is_one_pass) break;
    std::vector<std::size_t> steps;
    for (const std::uint32_t time : beats) steps.push_back(events[time]);
    return steps;
  }
  return {};
}

std::vector<Leak> find_leaks(const Snapshot& snapshot, const History& history,
                             const std::vector<std::size_t>& steps) {
  if (steps.size() < fewest_steps_for_leaks) return {};
  struct Growth {
    Trend bytes, blocks;
    std::int64_t level = 0, lowest = 0;  // at the end, and in the last whole step, from its start
  };
  std::vector<Growth> sites(snapshot.sites.size());
  // The first step makes optimizer state and workspaces, and is left out.
  const std::size_t judged = steps.size() - 2;
  for (std::size_t step = 1; step <= judged; ++step) {
    std::vector<SiteId> touched;
    for (std::size_t index = steps[step]; index < steps[step + 1]; ++index) {
      const HistoryEvent& event = history.events[index];
      const bool is_alloc = event.action == SnapshotEntry::Action::alloc;
      if (!is_alloc && event.action != SnapshotEntry::Action::free) continue;
      const LiveBlock& block = history.allocations[event.subject].block;
      Growth& growth = sites[touched.emplace_back(snapshot.stacks[block.stack].site)];
      const std::int64_t sign = is_alloc ? 1 : -1;
      growth.blocks.in_this_step += sign;
      growth.bytes.in_this_step +=
          sign * static_cast<std::int64_t>(round_up(block.requested, pytorch_sizes::least_block));
    }
    for (const SiteId site : touched) {
      sites[site].bytes.end_step(step);
      sites[site].blocks.end_step(step);
    }
  }
  for (std::size_t index = steps[judged]; index < history.events.size(); ++index) {
    const HistoryEvent& event = history.events[index];
    const bool is_alloc = event.action == SnapshotEntry::Action::alloc;
    if (!is_alloc && event.action != SnapshotEntry::Action::free) continue;
    const LiveBlock& block = history.allocations[event.subject].block;
    Growth& growth = sites[snapshot.stacks[block.stack].site];
    growth.level += (is_alloc ? 1 : -1) * static_cast<std::int64_t>(block.requested);
    if (index < steps.back()) growth.lowest = std::min(growth.lowest, growth.level);
  }
  // Blocks older than the trace have lost their site. A queue that only replaces them is no leak.
  const std::int64_t replaced = -std::min<std::int64_t>(sites[0].bytes.gain, 0);
  std::vector<Leak> leaks;
  for (SiteId site = 0; site < sites.size(); ++site) {
    const auto& [bytes, blocks, level, lowest] = sites[site];
    if (2 * (lowest - level) > bytes.gain) continue;  // It was given back in the end.
    // Inputs of varying size make a few rises in bytes by chance.
    if (bytes.gain > 2 * replaced &&
        (blocks.keeps_rising(3, judged) || bytes.keeps_rising(7, judged)))
      leaks.push_back({site, static_cast<Bytes>(bytes.gain), blocks.gain, judged});
  }
  std::ranges::stable_sort(leaks, std::greater{}, &Leak::bytes);
  return leaks;
}

}  // namespace oomlab
