#pragma once

#include <cstdint>

#include "kernels/kernel_code.hpp"

// A kernel is a struct of arguments with a member `run(thread)`, which reaches memory only through
// `thread`:
//   enter_phase(n)                guards the work between two barriers, if it has several `phases`
//   block, index, count           which block, which of its threads, and how many it has
//   load(p), store(p, value)      global memory
//   load_shared<T>(byte), store_shared(byte, value)
//   fetch_shared(byte, p)         16 bytes from global to shared memory, there by the next phase
// So the same body runs on a card and, one thread after another, on the host.

namespace oomlab {

inline constexpr int shared_bytes_without_opt_in = 48 * 1024;

struct Grid {
  std::int64_t blocks = 0;
  int threads = 0;
  int shared_bytes = 0;
};

// A write of less than a sector makes the cache fetch the rest from memory.
inline constexpr int sector_bytes = 32;

// What one thread can move in one access.
inline constexpr int chunk_bytes = 16;

template <typename T>
struct alignas(chunk_bytes) Chunk {
  static constexpr int size = chunk_bytes / sizeof(T);
  T elements[size];
};

OOMLAB_KERNEL_CODE int at_most(std::int64_t value, int limit) {
  return value < limit ? static_cast<int>(value) : limit;
}

}  // namespace oomlab
