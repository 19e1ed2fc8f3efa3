#include "harness/memory/workload.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace oomlab {
namespace {

std::vector<TraceEvent> with_failures_served(const Trace& trace) {
  using Kind = TraceEvent::Kind;
  std::vector<TraceEvent> backwards;
  backwards.reserve(trace.events.size());
  std::vector<bool> is_freed_later(trace.id_count);
  for (const TraceEvent& row : std::views::reverse(trace.events)) {
    const bool has_failed = row.kind == Kind::oom;
    if (has_failed && !is_freed_later.at(row.id))
      backwards.push_back({.kind = Kind::free, .id = row.id, .line = row.line});
    backwards.push_back(row);
    if (has_failed) backwards.back().kind = Kind::alloc;
    if (row.has_id()) is_freed_later.at(row.id) = row.kind == Kind::free;
  }
  std::ranges::reverse(backwards);
  return backwards;
}

}  // namespace

Workload workload_of(const Trace& trace) {
  using Kind = TraceEvent::Kind;
  Workload workload{.trace = {.path = trace.path,
                              .settings = trace.settings,
                              .events = with_failures_served(trace),
                              .id_count = trace.id_count},
                    .recorded_failures = static_cast<std::size_t>(
                        std::ranges::count(trace.events, Kind::oom, &TraceEvent::kind))};
  std::vector<std::optional<Bytes>> sizes(trace.id_count);
  Bytes live = 0;
  for (TraceEvent& row : workload.trace.events) {
    if (row.kind == Kind::init_segment || row.kind == Kind::init_pages)
      workload.start_bytes = checked_add(workload.start_bytes, row.bytes);
    if (!row.has_id()) continue;
    std::optional<Bytes>& size = sizes[row.id];
    if (row.is_request() ? size.value_or(0) != 0 : !size) {
      throw InputError("{}:{}: id {} is {}", trace.path, row.line, trace.id_name(row.id),
                       size ? "allocated again before it is freed" : "freed, but is not allocated");
    }
    if (row.is_request()) {
      size = row.bytes;
      live = checked_add(live, row.bytes);
      workload.peak_live_bytes = std::max(workload.peak_live_bytes, live);
    } else {
      row.bytes = *std::exchange(size, std::nullopt);
      live -= row.bytes;
    }
  }
  return workload;
}

}  // namespace oomlab
