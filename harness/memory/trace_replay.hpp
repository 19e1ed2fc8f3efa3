#pragma once

#include "harness/memory/trace.hpp"

namespace oomlab {

struct Replay {
  Trace trace;  // with every placement computed
  Bytes peak_bytes = 0;
  Bytes reserved_bytes = 0;
  std::size_t failures = 0;
  std::size_t compared = 0;              // rows whose result the input stated
  std::vector<std::size_t> differences;  // the lines of those that came out otherwise
};

struct ReplayOptions {
  Memory* device = nullptr;     // null for memory that is only counted
  bool lists_segments = false;  // the allocator's own segment_ rows replace the recorded ones
  bool stops_at_failure = false;
};

Replay replay_trace(Trace trace, const ReplayOptions& options = {});

}  // namespace oomlab
