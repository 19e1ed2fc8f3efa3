#include "harness/memory/chunk_pool.hpp"

namespace oomlab {

std::uint32_t ChunkPool::add_chunk(Chunk chunk) {
  if (spare_handles_.empty()) {
    spare_handles_.push_back(static_cast<std::uint32_t>(chunks_.size()));
    chunks_.emplace_back();
  }
  chunk.block.handle = spare_handles_.back();
  spare_handles_.pop_back();
  chunks_[chunk.block.handle] = chunk;
  free_.insert(chunk.block);
  return chunk.block.handle;
}

Block ChunkPool::add_region(RegionId region, Bytes size) {
  return chunks_[add_chunk({.block = {.region = region, .size = size}})].block;
}

void ChunkPool::remove_region(const Block& whole) {
  free_.erase(whole);
  spare_handles_.push_back(whole.handle);
}

std::optional<Block> ChunkPool::best_fit(Bytes size) const {
  const auto found = free_.lower_bound(Block{.size = size});
  if (found == free_.end()) return std::nullopt;
  return *found;
}

Block ChunkPool::take(const Block& chunk, Bytes size) {
  free_.erase(chunk);
  if (size < chunk.size) {
    const std::uint32_t after = chunks_[chunk.handle].next;
    const std::uint32_t rest =
        add_chunk({.block = {chunk.region, chunk.offset + size, chunk.size - size},
                   .previous = chunk.handle,
                   .next = after});
    if (after != none) chunks_[after].previous = rest;
    chunks_[chunk.handle].next = rest;
  }
  Chunk& used = chunks_[chunk.handle];
  used.block.size = size;
  used.is_free = false;
  return used.block;
}

void ChunkPool::absorb_next(std::uint32_t handle) {
  Chunk& chunk = chunks_[handle];
  const Chunk& next = chunks_[chunk.next];
  spare_handles_.push_back(chunk.next);
  chunk.block.size += next.block.size;
  chunk.next = next.next;
  if (chunk.next != none) chunks_[chunk.next].previous = handle;
}

void ChunkPool::give_back(const Block& block) {
  std::uint32_t handle = block.handle;
  if (const std::uint32_t next = chunks_[handle].next; next != none && chunks_[next].is_free) {
    free_.erase(chunks_[next].block);
    absorb_next(handle);
  }
  if (const std::uint32_t previous = chunks_[handle].previous;
      previous != none && chunks_[previous].is_free) {
    free_.erase(chunks_[previous].block);
    absorb_next(previous);
    handle = previous;
  }
  chunks_[handle].is_free = true;
  free_.insert(chunks_[handle].block);
}

std::vector<Block> ChunkPool::idle_regions() const {
  std::vector<Block> idle;
  for (const Block& block : free_) {
    const Chunk& chunk = chunks_[block.handle];
    if (chunk.previous == none && chunk.next == none) idle.push_back(block);
  }
  return idle;
}

}  // namespace oomlab
