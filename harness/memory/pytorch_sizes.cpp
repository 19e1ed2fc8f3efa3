#include "harness/memory/pytorch_sizes.hpp"

#include <algorithm>
#include <bit>

namespace oomlab {

Bytes caching_block_size(Bytes request, const AllocConf& conf) {
  constexpr Bytes least = pytorch_sizes::least_block;
  const std::size_t size_class = std::bit_width(request / 2_MiB);
  const Bytes divisions =
      conf.roundup_power2_divisions[std::min(size_class, AllocConf::size_classes - 1)];
  if (divisions > 1 && request > least * divisions) {
    return round_up(request, std::bit_floor(request) / divisions);
  }
  return std::max(least, round_up(request, least));
}

Bytes caching_segment_size(Bytes request, const AllocConf& conf) {
  return segment_for_block(caching_block_size(request, conf), conf);
}

Bytes segment_for_block(Bytes block, const AllocConf& conf) {
  using namespace pytorch_sizes;
  if (is_for_small_pool(block)) return small_segment;
  return block < least_own_segment ? conf.large_segment_size : round_up(block, segment_step);
}

bool only_a_cap_refuses(Bytes request, Bytes device_free) {
  return device_free >= caching_segment_size(request) + pytorch_sizes::driver_slack;
}

}  // namespace oomlab
