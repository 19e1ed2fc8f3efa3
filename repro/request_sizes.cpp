#include "repro/request_sizes.hpp"

#include <algorithm>

#include "harness/memory/pytorch_sizes.hpp"

namespace oomlab {

std::vector<MemoryWindow> request_sizes(const Incident& incident) {
  using namespace pytorch_sizes;
  if (!incident.requested) return {};
  const Figure& stated = *incident.requested;
  if (!incident.is_segment) return {{stated.low, stated.high}};
  if (stated.value <= small_segment) return {{1, largest_small_block}};
  const Bytes first = std::max(round_up(stated.low, segment_step), least_own_segment);
  const Bytes last = round_down(stated.high, segment_step);
  // PyTorch 1.0 rounded to 128 KiB, and so names sizes that no segment has today.
  if (first > last) return {{stated.low - 128_KiB, stated.high}};
  const MemoryWindow own{std::max(first - segment_step, least_own_segment - least_block) + 1, last};
  if (first > shared_segment || last < shared_segment) return {own};
  return {{largest_small_block + 1, least_own_segment - least_block}, own};
}

bool agrees_with_request(const Incident& incident, Bytes tensor) {
  return std::ranges::any_of(request_sizes(incident), [&](const MemoryWindow& sizes) {
    return sizes.from <= tensor && tensor <= sizes.to;
  });
}

std::optional<Figure> tensor_in_segment(const Incident& incident) {
  if (!incident.is_segment || !incident.requested) return std::nullopt;
  const std::vector<MemoryWindow> sizes = request_sizes(incident);
  return Figure{likely_request_bytes(incident), sizes.front().from, sizes.back().to,
                incident.requested->line};
}

Bytes likely_request_bytes(const Incident& incident) {
  const MemoryWindow largest = request_sizes(incident).back();
  return std::clamp(incident.requested->value, largest.from, largest.to);
}

}  // namespace oomlab
