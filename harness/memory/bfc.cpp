#include "harness/memory/bfc.hpp"

#include <algorithm>

namespace oomlab {

BfcAllocator::BfcAllocator(Memory& memory, Bytes limit, const BfcOptions& options)
    : Allocator(memory, limit),
      options_(options),
      next_region_bytes_(std::max(
          tensor_alignment,
          round_down(options.allow_growth ? std::min(limit, options.first_region_bytes) : limit))) {
}

std::optional<NamedBlocks> BfcAllocator::restore(const Heap& heap) {
  NamedBlocks used;
  for (const HeapRegion& region : heap.regions) {
    const std::optional<RegionId> id = add_region(region.size());
    if (!id) return std::nullopt;
    Block rest = pool_.add_region(*id, region.size());
    std::vector<Block> holes;
    for (const HeapChunk& chunk : region.chunks) {
      const Block block = use(rest, chunk.size);
      rest = pool_.next_after(block).value_or(rest);
      if (chunk.in_use) {
        used.emplace_back(chunk.tensor, block);
      } else {
        holes.push_back(block);
      }
    }
    for (const Block& hole : holes) release(hole);
  }
  if (heap.next_region_bytes != 0) next_region_bytes_ = round_up(heap.next_region_bytes);
  return used;
}

std::optional<Block> BfcAllocator::allocate(Bytes bytes) {
  const Bytes size = round_up(bytes);
  const std::optional<Block> chunk = find_chunk(size);
  if (!chunk) return std::nullopt;
  const bool splits = chunk->size >= 2 * size || chunk->size - size >= most_padding;
  return use(*chunk, splits ? size : chunk->size);
}

std::optional<Block> BfcAllocator::hold(Bytes bytes) {
  const std::optional<Block> chunk = find_chunk(round_up(bytes));
  if (!chunk) return std::nullopt;
  return use(*chunk, round_up(bytes));
}

void BfcAllocator::release(const Block& block) noexcept {
  count_released(block.size);
  pool_.give_back(block);
}

Block BfcAllocator::use(const Block& chunk, Bytes size) {
  count_allocated(size);
  return pool_.take(chunk, size);
}

std::optional<Block> BfcAllocator::find_chunk(Bytes size) {
  if (const std::optional<Block> chunk = pool_.best_fit(size)) return chunk;
  if (extend(size) || (collect_garbage(size) && extend(size))) return pool_.best_fit(size);
  return std::nullopt;
}

bool BfcAllocator::extend(Bytes size) {
  const Bytes available = round_down(limit() - reserved());
  if (size > available) {
    // A region that had to be made smaller leaves part of the limit out of reach.
    blame(has_backed_off_ && size <= limit() - in_use() ? Refuser::device : Refuser::limit);
    return false;
  }
  const bool outgrown = next_region_bytes_ < size;
  while (next_region_bytes_ < size) next_region_bytes_ *= 2;
  Bytes bytes = std::min(next_region_bytes_, available);
  std::optional<RegionId> region = add_region(bytes);
  const bool backs_off = !(has_backed_off_ && options_.backs_off_once);
  if (!region) has_backed_off_ = true;
  while (!region && backs_off) {
    // TensorFlow multiplies in float, and double would give other sizes.
    constexpr float back_off = 0.9F;
    const Bytes smaller = round_up(static_cast<Bytes>(static_cast<float>(bytes) * back_off));
    if (smaller < size || smaller == bytes) return false;
    bytes = smaller;
    region = add_region(bytes);
  }
  if (!region) return false;
  pool_.add_region(*region, bytes);
  if (!outgrown) next_region_bytes_ = std::min(next_region_bytes_ * 2, max_bytes);
  return true;
}

bool BfcAllocator::collect_garbage(Bytes size) {
  if (!options_.garbage_collection) return false;
  const std::vector<Block> idle = pool_.idle_chunks();
  Bytes idle_bytes = 0;
  for (const Block& whole : idle) idle_bytes += whole.size;
  if (idle_bytes == 0 || size > limit() - reserved() + idle_bytes) return false;
  for (const Block& whole : idle) {
    pool_.remove_region(whole);
    remove_region(whole.region);
  }
  return true;
}

}  // namespace oomlab
