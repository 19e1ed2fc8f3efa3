#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace oomlab {

// How an enum is spelt in files and flags. An enum opts in by declaring
// `spelling_of(TheEnum)` beside itself, with the names in the order of its values.
struct Spelling {
  std::string_view what;
  std::string_view names;  // separated by spaces
};

template <typename Enum>
concept Named = requires(Enum value) { spelling_of(value); };

template <Named Enum>
const std::vector<std::string>& all_names() {
  static const std::vector<std::string> names = split(spelling_of(Enum{}).names, ' ');
  return names;
}

template <Named Enum>
const std::string& name_of(Enum value) {
  return all_names<Enum>().at(static_cast<std::size_t>(value));
}

template <Named Enum>
Enum parse_name(std::string_view text) {
  const std::vector<std::string>& names = all_names<Enum>();
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index] == lower(text)) return static_cast<Enum>(index);
  }
  throw InputError("{}", unknown_name_message(spelling_of(Enum{}).what, text, names));
}

}  // namespace oomlab
