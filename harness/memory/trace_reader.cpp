#include <algorithm>
#include <cctype>
#include <charconv>
#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/memory/trace_file.hpp"
#include "harness/memory/trace_text.hpp"

namespace oomlab {
namespace {

// A spreadsheet quotes cells, and pads short rows with empty ones.
void split_trace_row(std::string_view line, std::vector<std::string_view>& cells) {
  const auto is_wrapping = [](char letter) {
    return letter == ' ' || letter == '"' || letter == '\r' || letter == '\t';
  };
  cells.clear();
  for (std::size_t start = 0, end = 0; end <= line.size(); ++end) {
    if (end < line.size() && line[end] != ',') continue;
    std::string_view cell = line.substr(start, end - start);
    while (!cell.empty() && is_wrapping(cell.front())) cell.remove_prefix(1);
    while (!cell.empty() && is_wrapping(cell.back())) cell.remove_suffix(1);
    cells.emplace_back(cell.data(), cell.size());
    start = end + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

class TraceReader {
 public:
  explicit TraceReader(Trace& trace) : trace_(trace) {}

  bool has_header() const { return columns_ != 0; }

  void read(std::string_view row, std::uint32_t line) {
    split_trace_row(row, cells_);
    if (cells_.empty()) return;
    if (cells_[0].starts_with('#')) {
      if (!has_header()) read_comment();
    } else if (has_header()) {
      read_event(line);
    } else {
      read_header();
    }
  }

 private:
  enum Column : std::size_t { event, id, bytes, region, offset, allocated_bytes, stream, count };

  void read_comment() {
    // The commas of PyTorch's options look like the ends of cells.
    const std::string comment = contains(cells_[0], "alloc_conf=")
                                    ? fmt::format("{}", fmt::join(cells_, ","))
                                    : std::string(cells_[0]);
    for (const std::string& word : split(std::string_view(comment).substr(1), ' ')) {
      const std::vector<std::string> pair = split(word, '=');
      if (pair.size() == 2) read_trace_setting(pair[0], pair[1], trace_.settings);
    }
    if (std::ranges::all_of(comment, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
      trace_.comment += comment + "\n";
    }
  }

  void read_header() {
    const std::vector<std::string> wanted = split(fmt::format("{},stream", trace_header), ',');
    const auto same = [](std::string_view cell, const std::string& name) {
      return lower(cell) == name;
    };
    if (cells_.size() <= bytes || cells_.size() > count ||
        !std::equal(cells_.begin(), cells_.end(), wanted.begin(), same)) {
      throw InputError("expected the header '{}', in this order and separated by commas",
                       trace_header);
    }
    columns_ = std::max<std::size_t>(cells_.size(), stream);
  }

  void read_event(std::uint32_t line) {
    using Kind = TraceEvent::Kind;
    TraceEvent& row = trace_.events.emplace_back();
    row.line = line;
    // Nearly all rows are these two, which spares parse_name its copies.
    if (cells_[event] != "alloc") {
      row.kind = cells_[event] == "free" ? Kind::free : parse_name<Kind>(cells_[event]);
    }
    if (cells_.size() > columns_) {
      throw InputError("a row has at most {} values; this one has {}", columns_, cells_.size());
    }
    cells_.resize(count);
    if (row.has_id()) row.id = number_of(cells_[id]);
    const bool needs_bytes = row.kind != Kind::free && row.kind != Kind::empty_cache;
    if (needs_bytes || !cells_[bytes].empty()) row.bytes = trace_number("bytes", cells_[bytes]);
    const bool needs_place = !row.has_id() && row.kind != Kind::empty_cache;
    row.is_placed = needs_place || !cells_[region].empty() || !cells_[offset].empty() ||
                    !cells_[allocated_bytes].empty();
    if (row.is_placed) {
      row.region = static_cast<RegionId>(trace_number("region", cells_[region], INT32_MAX));
      row.offset = trace_number("offset", cells_[offset]);
    }
    if (row.kind == Kind::init_pages || !cells_[allocated_bytes].empty()) {
      row.allocated_bytes = trace_number("allocated_bytes", cells_[allocated_bytes]);
    }
    if (!cells_[stream].empty()) {
      row.stream =
          static_cast<StreamId>(trace_number("stream", cells_[stream], max_trace_streams - 1));
    }
  }

  // Most traces count their ids up from 0, and then no table is needed.
  std::uint32_t number_of(std::string_view name) {
    if (trace_.id_names.empty()) {
      std::uint32_t number = 0;
      const auto [end, status] = std::from_chars(name.data(), name.data() + name.size(), number);
      const bool is_number = status == std::errc{} && end == name.data() + name.size() &&
                             (name.size() == 1 || name.front() != '0');
      if (is_number && number <= trace_.id_count) {
        trace_.id_count = std::max(trace_.id_count, number + 1);
        return number;
      }
      for (std::uint32_t earlier = 0; earlier < trace_.id_count; ++earlier) {
        numbers_.emplace(trace_.id_names.emplace_back(std::to_string(earlier)), earlier);
      }
    }
    // Ids go back out as CSV cells, where anything else could be a formula or a control sequence.
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_';
    };
    if (name.empty() || !std::ranges::all_of(name, is_plain)) {
      throw InputError("an id has only letters, digits and '_', not '{}'", name);
    }
    const auto [entry, is_new] = numbers_.try_emplace(std::string(name), trace_.id_count);
    if (is_new) {
      trace_.id_names.emplace_back(name);
      ++trace_.id_count;
    }
    return entry->second;
  }

  Trace& trace_;
  std::size_t columns_ = 0;
  std::vector<std::string_view> cells_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
};

}  // namespace

Trace parse_trace(std::string_view text, const std::string& path) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (text.find('\0') != std::string_view::npos) {
    throw InputError("{}: not UTF-8 text; save the trace as \"CSV UTF-8\"", path);
  }
  Trace trace{.path = path};
  TraceReader reader(trace);
  // Excel's "CSV (Macintosh)" ends its lines with a carriage return alone.
  const char line_end = contains(text, "\n") ? '\n' : '\r';
  constexpr std::string_view shortest_row = "free,0\n";
  const auto line_ends = static_cast<std::size_t>(std::ranges::count(text, line_end));
  trace.events.reserve(std::min(line_ends, text.size() / shortest_row.size()) + 1);
  for (std::uint32_t line = 1; !text.empty(); ++line) {
    const std::size_t end = std::min(text.find(line_end), text.size());
    try {
      reader.read(text.substr(0, end), line);
    } catch (const InputError& error) {
      throw InputError("{}:{}: {}", path, line, error.what());
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  if (!reader.has_header()) throw InputError("{}:1: expected the header '{}'", path, trace_header);
  return trace;
}

}  // namespace oomlab
