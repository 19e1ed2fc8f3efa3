#pragma once

#include <string>
#include <vector>

#include "harness/memory/trace_settings.hpp"

namespace oomlab {

inline constexpr StreamId max_trace_streams = 1024;

// A row of a trace. Those whose kind begins with init_ come before all others.
struct TraceEvent {
  enum class Kind : std::uint8_t {
    alloc,
    free,
    oom,  // a request that failed
    empty_cache,
    // `offset` is the device address, or 0 if that is not known. 2 MiB is the small pool's size.
    init_segment,
    // Mapped pages of an expandable segment. `offset` counts from the segment's lowest address,
    // and `allocated_bytes` is the size of a page: 2 MiB in the small pool.
    init_pages,
    init_block,     // live at the start; it is placed as given
    segment_alloc,  // before its request; it only gives that segment its number and address
    segment_free,   // applied as given
    segment_map,    // like those two for pages; `offset` is as in init_pages
    segment_unmap,
  };

  Kind kind = Kind::alloc;
  bool is_placed = false;  // whether `region` and `offset` are stated
  StreamId stream = 0;     // below max_trace_streams
  std::uint32_t id = 0;    // of a block, below Trace::id_count; a free repeats its request's
  Bytes bytes = 0;
  RegionId region = 0;  // the recording's own number, which may be any
  std::uint32_t line = 0;
  Bytes offset = 0;
  Bytes allocated_bytes = 0;  // 0 if it is not stated

  bool is_request() const {
    return kind == Kind::alloc || kind == Kind::oom || kind == Kind::init_block;
  }
  bool has_id() const { return is_request() || kind == Kind::free; }
};
constexpr Spelling spelling_of(TraceEvent::Kind) {
  return {"event",
          "alloc free oom empty_cache init_segment init_pages init_block segment_alloc "
          "segment_free segment_map segment_unmap"};
}

// Requests to an allocator, and where they landed if that is known.
struct Trace {
  std::string path;
  std::string comment;  // the settings line, as written
  TraceSettings settings;
  std::vector<TraceEvent> events;
  std::uint32_t id_count = 0;         // an id may be used again after its free
  std::vector<std::string> id_names;  // as written; empty if each id is its own name

  std::string id_name(std::uint32_t id) const {
    return id_names.empty() ? std::to_string(id) : id_names[id];
  }
};

// Writes the comment anew, from the settings.
void restate_settings(Trace& trace);
// Makes the settings those of another device.
void fit_to_device(Trace& trace, Bytes usable_bytes, Bytes total_bytes);

}  // namespace oomlab
