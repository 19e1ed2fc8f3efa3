#include "core/heap.hpp"

#include <algorithm>

namespace oomlab {

Bytes HeapRegion::size() const {
  Bytes total = 0;
  for (const HeapChunk& chunk : chunks) total = checked_add(total, chunk.size);
  return total;
}

Bytes Heap::pool_bytes() const {
  Bytes total = 0;
  for (const HeapRegion& region : regions) total = checked_add(total, region.size());
  return total;
}

Bytes Heap::in_use_bytes() const {
  Bytes total = 0;
  for (const HeapRegion& region : regions) {
    for (const HeapChunk& chunk : region.chunks) {
      if (chunk.in_use) total = checked_add(total, chunk.size);
    }
  }
  return total;
}

Bytes Heap::largest_free_bytes() const {
  Bytes largest = 0;
  for (const HeapRegion& region : regions) {
    for (const HeapChunk& chunk : region.chunks) {
      if (!chunk.in_use) largest = std::max(largest, chunk.size);
    }
  }
  return largest;
}

Bytes Heap::idle_region_bytes() const {
  Bytes total = 0;
  for (const HeapRegion& region : regions) {
    if (std::ranges::none_of(region.chunks, &HeapChunk::in_use)) {
      total = checked_add(total, region.size());
    }
  }
  return total;
}

}  // namespace oomlab
