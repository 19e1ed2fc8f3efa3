#include "harness/memory/allocator.hpp"

#include <algorithm>

namespace oomlab {

Allocator::~Allocator() {
  for (const auto& [id, region] : regions_) give_to_device(region);
}

void Allocator::give_to_device(const Region& region) noexcept {
  if (region.mapped) {
    memory_.release_addresses(region.address, region.size, *region.mapped);
  } else {
    memory_.release(region.address, region.size);
  }
  reserved_ -= region.mapped.value_or(region.size);
}

std::optional<NamedBlocks> Allocator::restore(const Heap& /*heap*/) {
  throw InputError("the plain allocator has no heap to restore");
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
  give_to_device(found->second);
  regions_.erase(found);
}

std::optional<RegionId> Allocator::add_addresses(Bytes bytes) {
  refuser_ = Refuser::device;
  const std::optional<Address> address = memory_.reserve_addresses(bytes);
  if (!address) return std::nullopt;
  regions_.emplace(next_region_, Region{*address, bytes, 0});
  return next_region_++;
}

bool Allocator::map_pages(const Block& pages, Bytes page) {
  refuser_ = Refuser::limit;
  if (pages.size > limit_ - reserved_) return false;
  refuser_ = Refuser::device;
  Region& region = regions_.at(pages.region);
  if (!memory_.map(region.address + pages.offset, pages.size, page)) return false;
  region.mapped = region.mapped.value_or(0) + pages.size;
  reserved_ += pages.size;
  return true;
}

void Allocator::unmap_pages(const Block& pages) noexcept {
  Region& region = regions_.find(pages.region)->second;
  memory_.unmap(region.address + pages.offset, pages.size);
  region.mapped = region.mapped.value_or(0) - pages.size;
  reserved_ -= pages.size;
}

Bytes Allocator::obtainable() const { return std::min(limit_ - reserved_, memory_.free_bytes()); }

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
