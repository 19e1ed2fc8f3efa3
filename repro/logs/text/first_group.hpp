#pragma once

#include <string>

#include <re2/re2.h>

namespace oomlab {

// Empty if the pattern does not occur.
inline std::string first_group(const std::string& text, const RE2& pattern) {
  std::string value;
  RE2::PartialMatch(text, pattern, &value);
  return value;
}

}  // namespace oomlab
