#pragma once

#include "harness/memory/chunk_pool.hpp"

namespace oomlab {

// The defaults are TensorFlow 2.19's.
struct BfcOptions {
  bool allow_growth = false;
  bool garbage_collection = false;
  Bytes first_region_bytes = 2_MiB;  // with growth; 1 MiB up to 2.0
  bool backs_off_once = false;       // up to 2.0, only the first refused region is retried smaller
};

// TensorFlow's "best fit with coalescing" allocator.
class BfcAllocator final : public Allocator {
 public:
  // A chunk is split only if it is twice the request, or would waste this much.
  static constexpr Bytes most_padding = 128_MiB;

  BfcAllocator(Memory& memory, Bytes limit, const BfcOptions& options);

  std::optional<NamedBlocks> restore(const Heap& heap) override;
  std::optional<Block> allocate(Bytes bytes) override;
  std::optional<Block> hold(Bytes bytes) override;
  void release(const Block& block) noexcept override;
  bool remembers_transients() const override { return limit() - reserved() >= tensor_alignment; }

 private:
  std::optional<Block> find_chunk(Bytes size);
  Block use(const Block& chunk, Bytes size);
  bool extend(Bytes size);
  bool collect_garbage(Bytes size);

  BfcOptions options_;
  ChunkPool pool_;
  Bytes next_region_bytes_;
  bool has_backed_off_ = false;
};

}  // namespace oomlab
