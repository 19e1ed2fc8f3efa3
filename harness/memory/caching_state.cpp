// Puts the caching allocator in a state that a log or a recording gives.

#include <algorithm>

#include "harness/memory/caching.hpp"

namespace oomlab {

std::optional<NamedBlocks> CachingAllocator::restore(const Heap& heap) {
  NamedBlocks used;
  for (const HeapRegion& region : heap.regions) {
    const std::optional<RegionId> id = add_segment(0, region.size());
    if (!id) return std::nullopt;
    Bytes offset = 0;
    for (const HeapChunk& chunk : region.chunks) {
      if (chunk.in_use) used.emplace_back(chunk.tensor, place(*id, offset, chunk.size));
      offset += chunk.size;
    }
  }
  return used;
}

std::optional<RegionId> CachingAllocator::add_segment(StreamId stream, Bytes bytes, Bytes page) {
  Pool& pool = pool_for(stream, (page != 0 ? page : bytes) == pytorch_sizes::small_segment);
  if (page != 0) bytes = round_up(std::max(bytes, expandable_bytes_), page);
  const std::optional<Block> whole = new_segment(pool, bytes, page);
  if (!whole) return std::nullopt;
  return whole->region;
}

Block CachingAllocator::part_of(RegionId region, Bytes offset, Bytes size, ChunkPool::State state) {
  const Segment& segment = segments_.at(region);
  if (segment.pool && size != 0 && offset < segment.whole.size) {
    const Block chunk = segment.pool->chunk_at(segment.whole, offset);
    if (segment.pool->state_of(chunk) == state && offset + size <= chunk.offset + chunk.size) {
      return chunk;
    }
  }
  throw InputError("the segment has no room for {} bytes at offset {}", size, offset);
}

bool CachingAllocator::add_pages(RegionId region, Bytes offset, Bytes bytes) {
  const Block hole = part_of(region, offset, bytes, ChunkPool::State::unmapped);
  Pool& pool = *segments_[region].pool;
  if (const Bytes page = pool.page_of(hole); offset % page != 0 || bytes % page != 0) {
    throw InputError("the offset and the bytes must be whole pages of {}", format_size(page));
  }
  return map_part(pool, hole, offset, bytes).has_value();
}

Block CachingAllocator::place(RegionId region, Bytes offset, Bytes size) {
  const Block chunk = part_of(region, offset, size, ChunkPool::State::free);
  count_allocated(size);
  return segments_[region].pool->change(chunk, offset, size, ChunkPool::State::used);
}

bool CachingAllocator::drop(RegionId region, Bytes offset, Bytes bytes) {
  const Segment& segment = segments_.at(region);
  if (!segment.pool) return true;
  if (offset >= segment.whole.size) return false;
  Pool& pool = *segment.pool;
  const Block chunk = pool.chunk_at(segment.whole, offset);
  if (offset + bytes > chunk.offset + chunk.size) return false;
  if (pool.state_of(chunk) != ChunkPool::State::free) {
    return pool.state_of(chunk) == ChunkPool::State::unmapped;
  }
  if (const Bytes page = pool.page_of(chunk); page != 0) {
    if (bytes == 0 || offset % page != 0 || bytes % page != 0) return false;
    unmap_part(pool, chunk, offset, bytes);
    return true;
  }
  if (!pool.is_whole(chunk)) return false;
  release_segment(pool, chunk);
  return true;
}

}  // namespace oomlab
