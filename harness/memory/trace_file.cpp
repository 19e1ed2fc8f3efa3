#include <algorithm>
#include <cctype>

#include "harness/memory/trace.hpp"

namespace oomlab {
namespace {

constexpr std::string_view trace_header = "event,id,bytes,region,offset,allocated_bytes";

Bytes trace_number(std::string_view what, std::string_view text) {
  const std::optional<std::int64_t> value = to_integer(text);
  if (!value || *value < 0 || static_cast<Bytes>(*value) > max_bytes) {
    throw InputError("{} must be a whole number in plain digits, at most 2^62, not '{}'", what,
                     text);
  }
  return static_cast<Bytes>(*value);
}

// A spreadsheet quotes cells, and pads short rows with empty ones.
std::vector<std::string> trace_cells(std::string_view line, char separator) {
  std::vector<std::string> cells = split(line, separator);
  for (std::string& cell : cells) std::erase(cell, '"');
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

void read_settings(std::string_view comment, TraceSettings& settings) {
  static const std::vector<std::string> keys{"limit_bytes",  "device_free_bytes",
                                             "allow_growth", "garbage_collection",
                                             "seed",         "allocator"};
  for (const std::string& word : split(comment, ' ')) {
    const std::vector<std::string> pair = split(word, '=');
    if (pair.size() != 2) continue;
    const std::string& key = pair[0];
    if (std::ranges::find(keys, key) == keys.end()) {
      throw InputError("{}", unknown_name_message("setting", key, keys));
    }
    if (key == "limit_bytes") settings.limit_bytes = trace_number(key, pair[1]);
    if (key == "device_free_bytes") settings.device_free_bytes = trace_number(key, pair[1]);
    if (key == "allow_growth") settings.bfc.allow_growth = trace_number(key, pair[1]) != 0;
    if (key == "garbage_collection") {
      settings.bfc.garbage_collection = trace_number(key, pair[1]) != 0;
    }
  }
}

void check_header(const std::vector<std::string>& cells) {
  const std::vector<std::string> wanted = split(trace_header, ',');
  const auto same = [](const std::string& cell, const std::string& name) {
    return lower(cell) == name;
  };
  if (cells.size() < 3 || cells.size() > wanted.size() ||
      !std::equal(cells.begin(), cells.end(), wanted.begin(), same)) {
    throw InputError("expected the header '{}', in this order and separated by commas",
                     trace_header);
  }
}

TraceEvent read_event(const std::vector<std::string>& cells, std::size_t line) {
  TraceEvent event{.kind = parse_name<TraceEvent::Kind>(cells[0]), .line = line};
  const bool frees = event.kind == TraceEvent::Kind::free;
  if (cells.size() != 3 && cells.size() != 6 && !(frees && cells.size() == 2)) {
    throw InputError(
        "a row has event, id and bytes, then all or none of region, offset and "
        "allocated_bytes; this one has {} values",
        cells.size());
  }
  event.id = cells[1];
  // Ids go back out as CSV cells, where anything else could be a formula or a control sequence.
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  if (event.id.empty() || !std::ranges::all_of(event.id, is_plain)) {
    throw InputError("an id has only letters, digits and '_', not '{}'", event.id);
  }
  if (cells.size() > 2 && !(frees && cells[2].empty()))
    event.bytes = trace_number("bytes", cells[2]);
  if (cells.size() == 6) {
    event.block =
        Block{static_cast<RegionId>(trace_number("region", cells[3])),
              trace_number("offset", cells[4]), trace_number("allocated_bytes", cells[5])};
  }
  return event;
}

}  // namespace

Trace parse_trace(std::string_view text, const std::string& path) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (text.find('\0') != std::string_view::npos) {
    throw InputError("{}: not UTF-8 text; save the trace as \"CSV UTF-8\"", path);
  }
  Trace trace{.path = path};
  bool has_header = false;
  for (std::size_t line = 1; !text.empty(); ++line) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    const std::vector<std::string> cells = trace_cells(text.substr(0, end), ',');
    text.remove_prefix(std::min(end + 1, text.size()));
    try {
      if (cells.empty()) continue;
      if (cells[0].starts_with('#')) {
        if (has_header) continue;
        read_settings(std::string_view(cells[0]).substr(1), trace.settings);
        const bool is_plain = std::ranges::all_of(
            cells[0], [](char letter) { return letter >= ' ' && letter <= '~'; });
        if (is_plain) trace.comment += cells[0] + "\n";
      } else if (std::exchange(has_header, true)) {
        trace.events.push_back(read_event(cells, line));
      } else {
        check_header(cells);
      }
    } catch (const InputError& error) {
      throw InputError("{}:{}: {}", path, line, error.what());
    }
  }
  if (!has_header) throw InputError("{}:1: expected the header '{}'", path, trace_header);
  return trace;
}

void set_limit(Trace& trace, Bytes limit) {
  TraceSettings& settings = trace.settings;
  settings.limit_bytes = limit;
  trace.comment = fmt::format(
      "# limit_bytes={} allow_growth={:d} garbage_collection={:d} device_free_bytes={}\n", limit,
      settings.bfc.allow_growth, settings.bfc.garbage_collection, settings.device_free_bytes);
}

std::string trace_csv(const Trace& trace) {
  std::string text = fmt::format("{}{}\n", trace.comment, trace_header);
  for (const TraceEvent& event : trace.events) {
    text += fmt::format("{},{},{},", name_of(event.kind), event.id, event.bytes);
    text += event.block ? fmt::format("{},{},{}\n", event.block->region, event.block->offset,
                                      event.block->size)
                        : ",,\n";
  }
  return text;
}

}  // namespace oomlab
