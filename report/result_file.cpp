#include "report/result_file.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "io/files.hpp"

namespace oomlab {

Json read_result(const std::string& path) {
  // Copying and printing a document recurse, so its depth is bounded here.
  const auto bound_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > 32) throw InputError("{}: nested too deeply for a result", path);
    return true;
  };
  const std::string text = read_file(path, max_result_bytes);
  if (text.find('\0') != std::string::npos)
    throw InputError("{}: not UTF-8 text; if it is UTF-16, save it as UTF-8, or let -o write it",
                     path);
  Json document;
  try {
    document = Json::parse(text, bound_depth);
  } catch (const Json::parse_error& error) {
    throw InputError(
        "{}: not a whole JSON result, as -o NAME.json writes; it breaks off at byte {}", path,
        error.byte);
  } catch (const Json::out_of_range&) {
    throw InputError("{}: a number is out of range", path);
  }
  if (!document.is_object() || !document.value("schema", Json()).is_number_integer() ||
      !document.value("kind", Json()).is_string()) {
    throw InputError("{}: not a result of oomlab; it has no 'schema' and 'kind'", path);
  }
  if (document["schema"] > result_schema) {
    throw InputError("{}: schema {} is from a newer oomlab; this one reads up to {}", path,
                     document["schema"].dump(), result_schema);
  }
  return document;
}

bool has_error_row(const Json& rows) {
  return std::ranges::any_of(rows,
                             [](const Json& row) { return text_at(row, "status") == "error"; });
}

}  // namespace oomlab
