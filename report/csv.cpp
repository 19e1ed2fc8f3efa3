#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/page.hpp"
#include "report/render.hpp"

namespace oomlab {
namespace {

std::string csv_cell(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_primitive() && !value.is_string()) return value.dump();
  std::string text;
  if (value.is_string()) {
    text = value.get<std::string>();
  } else if (std::ranges::all_of(value, &Json::is_string)) {
    text = fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), "; "));
  } else {
    text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  text = printable(text);
  // A spreadsheet would run this as a formula.
  if (trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted += letter == '"' ? "\"\"" : std::string(1, letter);
  return quoted + "\"";
}

using CsvRow = std::map<std::string, std::string>;

void flatten(const Json& object, const std::string& prefix, CsvRow& row,
             std::vector<std::string>& columns) {
  for (const auto& [key, value] : object.items()) {
    const std::string name = prefix + key;
    // These are for charts, and no cell could show them.
    if (name == "timeline" || name == "heap.spans") continue;
    if (value.is_object()) {
      flatten(value, name + ".", row, columns);
      continue;
    }
    if (std::ranges::find(columns, name) == columns.end()) columns.push_back(name);
    row[name] = csv_cell(value);
  }
}

}  // namespace

std::string rows_as_csv(const Json& rows) {
  std::vector<std::string> columns;
  std::vector<CsvRow> flat;
  for (const Json& row : rows) flatten(row, "", flat.emplace_back(), columns);
  std::string text = fmt::format("{}\n", fmt::join(columns, ","));
  for (CsvRow& row : flat) {
    for (const std::string& column : columns)
      text += row[column] + (&column == &columns.back() ? "\n" : ",");
  }
  return text;
}

}  // namespace oomlab
