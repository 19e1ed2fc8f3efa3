#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/names.hpp"

namespace oomlab {

using Json = nlohmann::ordered_json;

inline constexpr int result_schema = 1;

// What is not known is null.
template <typename Value>
Json or_null(const std::optional<Value>& value) {
  if (!value) return nullptr;
  if constexpr (Named<Value>) {
    return name_of(*value);
  } else {
    return *value;
  }
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// Reading a document back. A null or absent key gives empty text.
bool has(const Json& object, const char* key);
bool is_set(const Json& object, const char* key);  // true, and not false or null
std::string text_at(const Json& object, const char* key);
std::string size_at(const Json& object, const char* key);
std::string count_at(const Json& object, const char* key);
// With about three significant digits.
std::string number_at(const Json& object, const char* key);
// A fraction as "12.3%".
std::string percent_at(const Json& object, const char* key);
std::vector<std::string> texts_at(const Json& object, const char* key);

// The rows that agree in `keys`, in order of first appearance.
std::vector<std::vector<Json>> group_rows(const Json& rows, const std::vector<const char*>& keys);
std::vector<std::vector<std::size_t>> group_indices(const Json& rows,
                                                    const std::vector<const char*>& keys);

}  // namespace oomlab
