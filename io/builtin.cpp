#include "io/builtin.hpp"

#include <filesystem>
#include <utility>

namespace oomlab {

std::vector<BuiltinConfig> builtin_configs(std::string_view folder) {
  static const std::vector<std::pair<std::string_view, std::string_view>> files{
#include "builtin_configs.inc"
  };
  std::vector<BuiltinConfig> configs;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path(name);
    if (path.parent_path() == folder) {
      configs.push_back({path.stem().string(), "configs/" + path.string(), text});
    }
  }
  return configs;
}

}  // namespace oomlab
