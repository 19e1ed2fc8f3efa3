#pragma once

#include <array>
#include <set>
#include <vector>

#include "harness/memory/allocator.hpp"

namespace oomlab {

// Regions tiled by chunks, with best-fit search and merging of like neighbours. Every change is
// logarithmic in the number of chunks.
class ChunkPool {
 public:
  // Only an expandable region, which has a page size, has unmapped chunks.
  enum class State : std::uint8_t { used, free, unmapped };

  // Returns the region's one chunk: free, or unmapped if there is a `page`. Its handle stays that
  // of the region's first chunk. `rank` breaks ties between regions, ahead of their numbers.
  Block add_region(RegionId region, Bytes size, Address rank = 0, Bytes page = 0);
  // `whole` is the chunk that covers its region.
  void remove_region(const Block& whole);

  // Gives a part of a chunk another state. Returns that part, merged with like neighbours.
  Block change(const Block& chunk, Bytes offset, Bytes size, State state);
  // Uses the first `size` bytes of a free chunk. The rest stays free.
  Block take(const Block& chunk, Bytes size) {
    return change(chunk, chunk.offset, size, State::used);
  }
  Block give_back(const Block& block) {
    return change(block, block.offset, block.size, State::free);
  }

  // The free chunk with the least (size, rank, region, offset) that holds `size`.
  std::optional<Block> best_fit(Bytes size) const;
  // The free chunk that follows in that order.
  std::optional<Block> next_fit(const Block& chunk) const;
  Bytes largest_free() const;
  // The start of the first run of unmapped and free chunks that holds `size`. Linear in the holes.
  std::optional<Block> first_run(Bytes size) const;
  // The free chunks that the device could have back: whole regions, and those with a whole page.
  std::vector<Block> idle_chunks() const;

  // The chunk that follows in its region.
  std::optional<Block> next_after(const Block& chunk) const;
  // The chunk that holds `offset`, which lies in the region that begins with `first`. It walks
  // from the last one found, so that calls in order of address take constant time.
  Block chunk_at(const Block& first, Bytes offset);
  State state_of(const Block& chunk) const { return chunks_[chunk.handle].state; }
  Bytes page_of(const Block& chunk) const { return chunks_[chunk.handle].page; }
  bool is_whole(const Block& chunk) const {
    return chunks_[chunk.handle].previous == none && chunks_[chunk.handle].next == none;
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Key {
    Bytes size = 0;  // 0 for unmapped chunks, which are in order of address
    Address rank = 0;
    RegionId region = 0;
    Bytes offset = 0;
    std::uint32_t handle = 0;

    Block block() const { return {region, offset, size, handle}; }
    auto operator<=>(const Key&) const = default;
  };
  using Index = std::set<Key>;
  // Otherwise growing the vector of bins would copy them, and leave every `entry` dangling.
  static_assert(std::is_nothrow_move_constructible_v<Index>);

  struct Chunk {
    Block block;
    Address rank = 0;
    Bytes page = 0;
    Index::const_iterator entry;
    std::uint32_t previous = none, next = none;
    std::uint32_t idle_slot = none;
    State state = State::free;
  };

  std::uint32_t add_chunk(const Chunk& chunk);
  std::uint32_t split_at(std::uint32_t handle, Bytes offset);
  void absorb_next(std::uint32_t handle);
  std::optional<Block> first_from_bin(std::size_t bin) const;
  void list(std::uint32_t handle);
  void unlist(std::uint32_t handle);

  std::vector<Chunk> chunks_;
  std::vector<std::uint32_t> spare_handles_;
  // Free chunks, in several bins for each power of two: small trees are much quicker than one
  // large.
  std::vector<Index> bins_;
  std::array<std::uint64_t, 16> filled_bins_{};  // a bit for each
  Index unmapped_;
  std::vector<std::uint32_t> idle_;
  std::uint32_t last_found_ = none;
};

}  // namespace oomlab
