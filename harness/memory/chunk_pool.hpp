#pragma once

#include <set>
#include <vector>

#include "harness/memory/allocator.hpp"

namespace oomlab {

// Regions tiled by chunks, with best-fit search and merging of free neighbours. Every operation
// but idle_regions() is logarithmic in the number of chunks.
class ChunkPool {
 public:
  // Returns the region's one chunk, free.
  Block add_region(RegionId region, Bytes size);
  // `whole` is the free chunk that covers its region.
  void remove_region(const Block& whole);

  // The free chunk with the least (size, region, offset) that holds `size`.
  std::optional<Block> best_fit(Bytes size) const;
  // Uses the first `size` bytes of a free chunk. The rest stays free.
  Block take(const Block& chunk, Bytes size);
  void give_back(const Block& block);

  // The chunk that follows in its region.
  Block next_after(const Block& block) const { return chunks_[chunks_[block.handle].next].block; }
  // The chunks that are free and cover a whole region.
  std::vector<Block> idle_regions() const;

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Chunk {
    Block block;
    std::uint32_t previous = none, next = none;
    bool is_free = true;
  };
  struct BySizeThenPlace {
    bool operator()(const Block& left, const Block& right) const {
      if (left.size != right.size) return left.size < right.size;
      return left.region != right.region ? left.region < right.region : left.offset < right.offset;
    }
  };

  std::uint32_t add_chunk(Chunk chunk);
  void absorb_next(std::uint32_t handle);

  std::vector<Chunk> chunks_;
  std::vector<std::uint32_t> spare_handles_;
  std::set<Block, BySizeThenPlace> free_;
};

}  // namespace oomlab
