#include <algorithm>

#include <fmt/format.h>

#include "harness/memory/trace_file.hpp"
#include "harness/memory/trace_text.hpp"

namespace oomlab {

std::string trace_csv(const Trace& trace) {
  const bool has_streams =
      std::ranges::any_of(trace.events, [](const TraceEvent& event) { return event.stream != 0; });
  std::string text =
      fmt::format("{}{}{}\n", trace.comment, trace_header, has_streams ? ",stream" : "");
  const auto add_cell = [&](bool is_stated, Bytes value) {
    text += ',';
    if (!is_stated) return;
    const fmt::format_int digits(value);
    text.append(digits.data(), digits.size());
  };
  for (const TraceEvent& event : trace.events) {
    text += name_of(event.kind);
    add_cell(event.has_id() && trace.id_names.empty(), event.id);
    if (event.has_id() && !trace.id_names.empty()) text += trace.id_names[event.id];
    add_cell(event.kind != TraceEvent::Kind::empty_cache, event.bytes);
    add_cell(event.is_placed, event.region);
    add_cell(event.is_placed, event.offset);
    add_cell(event.allocated_bytes != 0, event.allocated_bytes);
    if (has_streams) add_cell(true, event.stream);
    text += '\n';
  }
  return text;
}

}  // namespace oomlab
