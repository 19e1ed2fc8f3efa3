#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/names.hpp"

namespace oomlab {

inline constexpr std::size_t max_axis_values = 65'536;

// Positive values from a list of numbers and ranges: "8,16", "1:64", "8:512:8", "1:1024:x2".
std::vector<std::int64_t> parse_axis(std::string_view text);

template <Named Enum>
std::vector<Enum> parse_names(std::string_view list) {
  std::vector<Enum> values;
  for (const std::string& name : split(list, ',')) values.push_back(parse_name<Enum>(name));
  return values;
}

}  // namespace oomlab
