#include "repro/diagnosis.hpp"

#include <algorithm>

namespace oomlab {
namespace {

using Finding = std::optional<Diagnosis>;

std::string size_text(const Figure& figure) { return format_size(figure.value); }

Diagnosis resting_on(Cause cause, std::string arithmetic,
                     std::initializer_list<std::optional<Figure>> figures) {
  Diagnosis diagnosis{cause, std::move(arithmetic)};
  for (const std::optional<Figure>& figure : figures) {
    if (figure && std::ranges::count(diagnosis.lines, figure->line) == 0)
      diagnosis.lines.push_back(figure->line);
  }
  std::ranges::sort(diagnosis.lines);
  return diagnosis;
}

Finding oversized(const Incident& incident, const LogContext& context) {
  const std::optional<Figure>& limit =
      incident.limit || incident.device == "cpu" ? incident.limit : context.card_total;
  if (!incident.requested || !limit || incident.requested->low <= limit->high) return std::nullopt;
  return resting_on(Cause::oversized_tensor,
                    fmt::format("the request of {} alone exceeds the limit of {}",
                                size_text(*incident.requested), size_text(*limit)),
                    {incident.requested, limit});
}

Finding taken_at_start(const Incident& incident, const LogContext& context) {
  if (!context.card_total || !context.card_free_at_start || incident.device == "cpu")
    return std::nullopt;
  const Bytes taken =
      saturating_subtract(context.card_total->low, context.card_free_at_start->high);
  // A desktop, and Windows itself, take less than this.
  if (taken < std::max<Bytes>(1_GiB, context.card_total->value / 4)) return std::nullopt;
  return resting_on(
      Cause::other_process,
      fmt::format("only {} of the card's {} was free when the program started",
                  size_text(*context.card_free_at_start), size_text(*context.card_total)),
      {context.card_total});
}

Finding device_refused(const Incident& incident, const LogContext& /*context*/) {
  if (!incident.requested || !incident.limit || !incident.pool || incident.device == "cpu" ||
      incident.pool->high + round_up(incident.requested->high) > incident.limit->low) {
    return std::nullopt;
  }
  return resting_on(
      Cause::other_process,
      fmt::format("the pool of {} could have grown to {}, but the card refused {} more",
                  size_text(*incident.pool), size_text(*incident.limit),
                  size_text(*incident.requested)),
      {incident.requested, incident.pool, incident.limit});
}

Finding from_totals(const Incident& incident, const LogContext& /*context*/) {
  if (!incident.requested || !incident.limit || !incident.in_use) return std::nullopt;
  const Figure& request = *incident.requested;
  const Bytes free = saturating_subtract(incident.limit->value, incident.in_use->value);
  if (round_up(request.low) > free) {
    return resting_on(
        Cause::exhausted,
        fmt::format("{} in use + {} requested exceeds the limit of {} by {}",
                    size_text(*incident.in_use), size_text(request), size_text(*incident.limit),
                    format_size(round_up(request.value) - free)),
        {request, incident.limit, incident.in_use});
  }
  std::string arithmetic =
      fmt::format("{} of the limit of {} is free, more than the {} requested", format_size(free),
                  size_text(*incident.limit), size_text(request));
  arithmetic += incident.heap ? fmt::format(", but its largest piece is {}",
                                            size_text(*incident.largest_free))
                              : ", but not in one piece";
  return resting_on(Cause::fragmentation, arithmetic,
                    {request, incident.limit, incident.in_use,
                     incident.heap ? incident.largest_free : std::nullopt});
}

// A map that is much padding ('x') shows a few swollen chunks, which proves nothing about the
// limit.
Finding from_occupancy(const Incident& incident, const LogContext& /*context*/) {
  const std::string& map = incident.occupancy;
  constexpr std::ptrdiff_t most_padding_cells = 10;
  if (map.empty() || contains(map, "_") || std::ranges::count(map, 'x') > most_padding_cells)
    return std::nullopt;
  return Diagnosis{Cause::exhausted,
                   "the log has no totals, but the allocator's map of its pool shows no free cell",
                   {incident.line}};
}

std::string what_is_missing(const Incident& incident) {
  if (!incident.fatal) return "the program went on after this";
  if (!incident.requested) return "the log does not state the size of the request";
  return incident.limit ? "the log does not state how much memory was in use"
                        : "the log states the request, but no limit to hold it against";
}

}  // namespace

Diagnosis diagnose(const Incident& incident, const LogContext& context) {
  if (incident.fatal) {
    for (const auto test :
         {oversized, taken_at_start, device_refused, from_totals, from_occupancy}) {
      if (Finding finding = test(incident, context)) return *std::move(finding);
    }
  }
  return {Cause::unknown, what_is_missing(incident), {incident.line}};
}

}  // namespace oomlab
