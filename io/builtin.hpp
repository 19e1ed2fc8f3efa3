#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace oomlab {

struct BuiltinConfig {
  std::string name;  // the file's name without ".toml"
  std::string path;  // "configs/gpus/t4.toml"
  std::string_view text;
};

// The files of configs/<folder>/, by name.
std::vector<BuiltinConfig> builtin_configs(std::string_view folder);

}  // namespace oomlab
