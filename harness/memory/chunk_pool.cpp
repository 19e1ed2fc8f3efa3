#include "harness/memory/chunk_pool.hpp"

#include <bit>
#include <ranges>

namespace oomlab {
namespace {

constexpr std::size_t bins_per_doubling = 16;
constexpr std::size_t bins_per_word = 64;

std::size_t bin_for_size(Bytes size) {
  const std::size_t shift = std::bit_width(size / (2 * bins_per_doubling));
  return shift * bins_per_doubling + (size >> shift);
}

}  // namespace

std::uint32_t ChunkPool::add_chunk(const Chunk& chunk) {
  auto handle = static_cast<std::uint32_t>(chunks_.size());
  if (spare_handles_.empty()) {
    chunks_.push_back(chunk);
  } else {
    handle = spare_handles_.back();
    spare_handles_.pop_back();
    chunks_[handle] = chunk;
  }
  chunks_[handle].block.handle = handle;
  return handle;
}

void ChunkPool::list(std::uint32_t handle) {
  Chunk& chunk = chunks_[handle];
  const auto& [region, offset, size, unused] = chunk.block;
  if (chunk.state == State::unmapped) {
    chunk.entry = unmapped_.insert({0, chunk.rank, region, offset, handle}).first;
  } else if (chunk.state == State::free) {
    const std::size_t bin = bin_for_size(size);
    if (bin >= bins_.size()) bins_.resize(bin + 1);
    chunk.entry = bins_[bin].insert({size, chunk.rank, region, offset, handle}).first;
    filled_bins_[bin / bins_per_word] |= std::uint64_t{1} << bin % bins_per_word;
    const bool is_idle = chunk.page == 0
                             ? is_whole(chunk.block)
                             : round_down(offset + size, chunk.page) >= offset + chunk.page;
    if (!is_idle) return;
    chunk.idle_slot = static_cast<std::uint32_t>(idle_.size());
    idle_.push_back(handle);
  }
}

void ChunkPool::unlist(std::uint32_t handle) {
  Chunk& chunk = chunks_[handle];
  if (chunk.state == State::unmapped) unmapped_.erase(chunk.entry);
  if (chunk.state != State::free) return;
  const std::size_t bin = bin_for_size(chunk.block.size);
  bins_[bin].erase(chunk.entry);
  if (bins_[bin].empty())
    filled_bins_[bin / bins_per_word] &= ~(std::uint64_t{1} << bin % bins_per_word);
  if (chunk.idle_slot == none) return;
  chunks_[idle_.back()].idle_slot = chunk.idle_slot;
  idle_[chunk.idle_slot] = idle_.back();
  idle_.pop_back();
  chunk.idle_slot = none;
}

Block ChunkPool::add_region(RegionId region, Bytes size, Address rank, Bytes page) {
  const std::uint32_t handle = add_chunk({.block = {.region = region, .size = size},
                                          .rank = rank,
                                          .page = page,
                                          .state = page == 0 ? State::free : State::unmapped});
  list(handle);
  return chunks_[handle].block;
}

void ChunkPool::remove_region(const Block& whole) {
  unlist(whole.handle);
  spare_handles_.push_back(whole.handle);
  last_found_ = none;
}

// The low part keeps the handle. Neither part is listed.
std::uint32_t ChunkPool::split_at(std::uint32_t handle, Bytes offset) {
  Chunk high = chunks_[handle];
  const Bytes low_size = offset - high.block.offset;
  high.block.offset = offset;
  high.block.size -= low_size;
  high.previous = handle;
  const std::uint32_t added = add_chunk(high);
  if (high.next != none) chunks_[high.next].previous = added;
  chunks_[handle].next = added;
  chunks_[handle].block.size = low_size;
  return added;
}

void ChunkPool::absorb_next(std::uint32_t handle) {
  Chunk& chunk = chunks_[handle];
  const Chunk& next = chunks_[chunk.next];
  if (last_found_ == chunk.next) last_found_ = handle;
  spare_handles_.push_back(chunk.next);
  chunk.block.size += next.block.size;
  chunk.next = next.next;
  if (chunk.next != none) chunks_[chunk.next].previous = handle;
}

Block ChunkPool::change(const Block& chunk, Bytes offset, Bytes size, State state) {
  std::uint32_t handle = chunk.handle;
  unlist(handle);
  if (offset > chunk.offset) {
    handle = split_at(handle, offset);
    list(chunk.handle);
  }
  if (offset + size < chunk.offset + chunk.size) list(split_at(handle, offset + size));
  chunks_[handle].state = state;
  if (state == State::used) return chunks_[handle].block;
  const auto is_like = [&](std::uint32_t other) {
    return other != none && chunks_[other].state == state;
  };
  if (const std::uint32_t next = chunks_[handle].next; is_like(next)) {
    unlist(next);
    absorb_next(handle);
  }
  if (const std::uint32_t previous = chunks_[handle].previous; is_like(previous)) {
    unlist(previous);
    absorb_next(previous);
    handle = previous;
  }
  list(handle);
  return chunks_[handle].block;
}

std::optional<Block> ChunkPool::first_from_bin(std::size_t bin) const {
  for (; bin < bins_.size(); bin = (bin / bins_per_word + 1) * bins_per_word) {
    const std::uint64_t filled = filled_bins_[bin / bins_per_word] >> bin % bins_per_word;
    if (filled != 0) return bins_[bin + std::countr_zero(filled)].begin()->block();
  }
  return std::nullopt;
}

std::optional<Block> ChunkPool::best_fit(Bytes size) const {
  const std::size_t bin = bin_for_size(size);
  if (bin >= bins_.size()) return std::nullopt;
  const auto found = bins_[bin].lower_bound(Key{.size = size});
  return found != bins_[bin].end() ? found->block() : first_from_bin(bin + 1);
}

std::optional<Block> ChunkPool::next_fit(const Block& chunk) const {
  const std::size_t bin = bin_for_size(chunk.size);
  const auto found = std::next(chunks_[chunk.handle].entry);
  return found != bins_[bin].end() ? found->block() : first_from_bin(bin + 1);
}

Bytes ChunkPool::largest_free() const {
  for (const Index& bin : std::views::reverse(bins_)) {
    if (!bin.empty()) return bin.rbegin()->size;
  }
  return 0;
}

std::optional<Block> ChunkPool::first_run(Bytes size) const {
  const auto is_open = [&](std::uint32_t handle) {
    return handle != none && chunks_[handle].state != State::used;
  };
  for (const Key& hole : unmapped_) {
    const std::uint32_t previous = chunks_[hole.handle].previous;
    const std::uint32_t start = is_open(previous) ? previous : hole.handle;
    Bytes room = 0;
    for (std::uint32_t handle = start; is_open(handle); handle = chunks_[handle].next) {
      room += chunks_[handle].block.size;
      if (room >= size) return chunks_[start].block;
    }
  }
  return std::nullopt;
}

std::vector<Block> ChunkPool::idle_chunks() const {
  std::vector<Block> idle;
  idle.reserve(idle_.size());
  for (const std::uint32_t handle : idle_) idle.push_back(chunks_[handle].block);
  return idle;
}

std::optional<Block> ChunkPool::next_after(const Block& chunk) const {
  const std::uint32_t next = chunks_[chunk.handle].next;
  if (next == none) return std::nullopt;
  return chunks_[next].block;
}

Block ChunkPool::chunk_at(const Block& first, Bytes offset) {
  const bool resumes = last_found_ != none && chunks_[last_found_].block.region == first.region;
  const Chunk* chunk = &chunks_[resumes ? last_found_ : first.handle];
  while (offset < chunk->block.offset) chunk = &chunks_[chunk->previous];
  while (offset >= chunk->block.offset + chunk->block.size) chunk = &chunks_[chunk->next];
  last_found_ = chunk->block.handle;
  return chunk->block;
}

}  // namespace oomlab
