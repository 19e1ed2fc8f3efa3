#pragma once

#include "core/names.hpp"

namespace oomlab {

// How an op's engine is chosen.
struct EnginePolicy {
  enum class Kind { first, fit, smallest, fastest, named };

  Kind kind = Kind::first;
  std::string name;

  // "first", "fit", "smallest", "fastest", or an engine: "eng48", "eng48{k2=2}", "jit:avx2".
  static EnginePolicy parse(std::string_view text);
  std::string text() const;
  bool operator==(const EnginePolicy&) const = default;
};
constexpr Spelling spelling_of(EnginePolicy::Kind) {
  return {"engine policy", "first fit smallest fastest"};
}

}  // namespace oomlab
