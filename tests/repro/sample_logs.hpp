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

inline std::string bfc_stats(Bytes limit, Bytes in_use, Bytes largest_chunk = 64_GiB) {
  return fmt::format(
      "Stats:\nLimit: {}\nInUse: {}\nMaxInUse: {}\nNumAllocs: 7\nMaxAllocSize: {}\n\n", limit,
      in_use, in_use, largest_chunk);
}

}  // namespace oomlab::testing
