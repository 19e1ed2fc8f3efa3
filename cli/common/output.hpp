#pragma once

#include "cli/command.hpp"
#include "cli/common/terminal.hpp"
#include "report/render.hpp"

namespace oomlab {

// --format and -o.
class Output {
 public:
  void add_flags(CLI::App& command);

  // Empty for standard output.
  const std::string& path() const { return path_; }
  // Without --format, a file's extension decides.
  Format format() const;
  void write(const Json& document) const;
  void write_text(std::string_view text) const;

 private:
  std::optional<Format> format_;
  std::string path_;
};

}  // namespace oomlab
