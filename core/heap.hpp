#pragma once

#include <string>
#include <vector>

#include "core/bytes.hpp"

namespace oomlab {

struct HeapChunk {
  Bytes size = 0;
  bool in_use = false;
  std::string tensor;  // the case's tensor that lives here, if one does

  bool operator==(const HeapChunk&) const = default;
};

struct HeapRegion {
  std::vector<HeapChunk> chunks;  // they tile the region, in address order

  Bytes size() const;
  bool operator==(const HeapRegion&) const = default;
};

// An allocator's state at one moment, as a dump states it.
struct Heap {
  std::vector<HeapRegion> regions;  // in address order, which breaks ties between equal chunks
  Bytes next_region_bytes = 0;      // what the allocator would ask the device for next

  Bytes pool_bytes() const;
  Bytes in_use_bytes() const;
  Bytes largest_free_bytes() const;
  Bytes idle_region_bytes() const;  // of the regions with no chunk in use
  bool operator==(const Heap&) const = default;
};

}  // namespace oomlab
