#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/case.hpp"
#include "harness/memory/bfc.hpp"

namespace oomlab {

inline constexpr Bytes max_trace_bytes = 1_GiB;

struct TraceSettings {
  Bytes limit_bytes = 0;        // 0 is no limit
  Bytes device_free_bytes = 0;  // likewise
  BfcOptions bfc;
};

struct TraceEvent {
  enum class Kind { alloc, free, oom };

  Kind kind = Kind::alloc;
  std::string id;
  Bytes bytes = 0;
  std::optional<Block> block;
  std::size_t line = 0;
};
constexpr Spelling spelling_of(TraceEvent::Kind) { return {"event", "alloc free oom"}; }

// Requests to an allocator, and where they landed if that is known.
struct Trace {
  std::string path;
  std::string comment;  // the settings line, as written
  TraceSettings settings;
  std::vector<TraceEvent> events;
};

// Throws InputError with `path` and the line.
Trace parse_trace(std::string_view text, const std::string& path);
std::string trace_csv(const Trace& trace);
void set_limit(Trace& trace, Bytes limit);

struct Replay {
  Trace trace;  // with every placement computed
  Bytes peak_bytes = 0;
  Bytes reserved_bytes = 0;
  std::size_t failures = 0;
  std::size_t compared = 0;              // rows whose result the input stated
  std::vector<std::size_t> differences;  // the lines of those that came out otherwise
};

Replay replay_trace(Trace trace, AllocatorKind kind);

}  // namespace oomlab
