#pragma once

#include <cstddef>
#include <memory>

#include "harness/memory/allocator.hpp"

namespace oomlab {

// One block of an allocator, resident, for as long as this lives.
class Buffer {
 public:
  // Null if it is refused.
  static std::unique_ptr<Buffer> allocate(Allocator& allocator, Memory& memory, Bytes bytes) {
    const std::optional<Block> block = allocator.allocate(bytes);
    if (!block) return nullptr;
    memory.touch(allocator.address_of(*block), bytes);
    return std::make_unique<Buffer>(allocator, *block);
  }

  Buffer(Allocator& allocator, const Block& block) : allocator_(allocator), block_(block) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { allocator_.release(block_); }

  std::byte* data() const { return reinterpret_cast<std::byte*>(allocator_.address_of(block_)); }

 private:
  Allocator& allocator_;
  Block block_;
};

}  // namespace oomlab
