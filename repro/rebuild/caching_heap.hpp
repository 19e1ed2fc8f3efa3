#pragma once

#include <optional>
#include <vector>

#include "core/heap.hpp"

namespace oomlab {

// The sizes by which PyTorch's caching allocator works, with its default settings.
namespace pytorch_sizes {
inline constexpr Bytes unit = 512;
inline constexpr Bytes largest_small_block = 1_MiB;
inline constexpr Bytes small_segment = 2_MiB;  // every segment is a multiple of this
inline constexpr Bytes least_own_segment = 10_MiB;
inline constexpr Bytes shared_segment = 20_MiB;  // for the blocks between those two kinds

// The segment that is taken from the device for a tensor that no cached block serves.
Bytes segment_for(Bytes tensor);
}  // namespace pytorch_sizes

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
