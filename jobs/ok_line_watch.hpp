#pragma once

#include <string>

#include <re2/re2.h>

#include "io/files.hpp"

namespace oomlab {

// Follows a growing log for a line that matches. A progress bar's carriage return ends a line too.
// Python's tracebacks are passed over, since they quote the very code that would print the line.
class OkLineWatch {
 public:
  // A null `pattern` matches nothing.
  OkLineWatch(const std::string& path, const RE2* pattern)
      : log_(open_input(path)), pattern_(pattern) {}

  // Reads what has come since the last call. `is_whole` says that no more will.
  bool has_match(bool is_whole);

 private:
  bool line_matches() const;
  void end_line();

  Descriptor log_;
  const RE2* pattern_;
  std::string line_;
  bool is_in_traceback_ = false;
};

}  // namespace oomlab
