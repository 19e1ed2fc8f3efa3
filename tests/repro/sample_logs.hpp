#pragma once

#include <string>

#include <fmt/format.h>

#include "io/files.hpp"

namespace oomlab::testing {

inline std::string example_log(const std::string& name) {
  return read_file(OOMLAB_SOURCE_DIR "/examples/" + name, 1_MiB);
}

// Written for these tests, in each framework's format.
inline std::string sample_log(const std::string& name) {
  return read_file(OOMLAB_SOURCE_DIR "/tests/repro/logs/" + name, 1_MiB);
}

inline std::string tensorflow_oom(std::string_view shape, std::string_view node,
                                  std::string_view type = "float",
                                  std::string_view device = "GPU:0") {
  return fmt::format(
      "ResourceExhaustedError: OOM when allocating tensor with shape[{}] and type {} on "
      "/job:localhost/replica:0/task:0/device:{} by allocator some_bfc\n\t [[{}]]\n",
      shape, type, device, node);
}

inline const std::string oom_of_64_mib = tensorflow_oom("16,64,128,128", "{{node c/Conv2D}}");

inline std::string torch_oom(const char* request, const char* free, const char* allocated,
                             const char* cached) {
  return fmt::format(
      "CUDA out of memory. Tried to allocate {}. GPU 0 has a total capacty of 8.00 GiB of which {} "
      "is free. Of the allocated memory {} is allocated by PyTorch, and {} is reserved by PyTorch "
      "but unallocated. If reserved but unallocated memory is large try setting max_split_size_mb "
      "to avoid fragmentation.\n",
      request, free, allocated, cached);
}

inline std::string bfc_stats(Bytes limit, Bytes in_use, Bytes largest_chunk = 64_GiB) {
  return fmt::format(
      "Stats:\nLimit: {}\nInUse: {}\nMaxInUse: {}\nNumAllocs: 7\nMaxAllocSize: {}\n\n", limit,
      in_use, in_use, largest_chunk);
}

}  // namespace oomlab::testing
