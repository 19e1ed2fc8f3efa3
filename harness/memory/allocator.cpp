#include "harness/memory/allocator.hpp"

namespace oomlab {

Allocator::~Allocator() {
  for (const auto& [id, region] : regions_) memory_.release(region.address, region.size);
}

std::optional<RegionId> Allocator::add_region(Bytes bytes) {
  refuser_ = Refuser::limit;
  if (bytes > limit_ - reserved_) return std::nullopt;
  refuser_ = Refuser::device;
  const std::optional<Address> address = memory_.reserve(bytes);
  if (!address) return std::nullopt;
  regions_.emplace(next_region_, Region{*address, bytes});
  reserved_ += bytes;
  return next_region_++;
}

void Allocator::remove_region(RegionId region) noexcept {
  const auto found = regions_.find(region);
  memory_.release(found->second.address, found->second.size);
  reserved_ -= found->second.size;
  regions_.erase(found);
}

std::optional<Block> PlainAllocator::allocate(Bytes bytes) {
  const Bytes size = round_up(bytes);
  const std::optional<RegionId> region = add_region(size);
  if (!region) return std::nullopt;
  count_allocated(size);
  return Block{.region = *region, .size = size};
}

void PlainAllocator::release(const Block& block) noexcept {
  count_released(block.size);
  remove_region(block.region);
}

}  // namespace oomlab
