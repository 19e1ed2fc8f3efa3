#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace oomlab {

// One of cuDNN's engines with a value for some of its knobs. Its name says all of that, so an
// engine can be rebuilt from its name in another process.
struct EngineChoice {
  std::int64_t index = 0;
  std::map<int, std::int64_t> knobs;

  // "eng48{k2=2,k6=2}", as frameworks print it.
  std::string name() const;
  // Tells such names from those of legacy algorithms and batch norm's modes.
  static bool is_meant_by(const std::string& name) { return name.starts_with("eng"); }
  // Throws Unsupported for any other text.
  static EngineChoice parse(const std::string& name);
};

}  // namespace oomlab
