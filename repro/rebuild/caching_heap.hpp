#pragma once

#include <optional>
#include <vector>

#include "core/heap.hpp"

namespace oomlab {

struct HeapTotals {
  Bytes allocated = 0, cached = 0;  // multiples of 512
};

// A heap that the caching allocator could have when it fails a tensor of `request` bytes: no
// segment is wholly free, and no hole serves the request. Holes are kept small, so that little can
// depend on them. `tensors` are part of what is allocated. Nullopt if there is none, or only one of
// very many blocks.
std::optional<Heap> caching_heap(const HeapTotals& totals, Bytes request,
                                 const std::vector<HeapChunk>& tensors = {});

}  // namespace oomlab
