#include "jobs/ok_line_watch.hpp"

#include <array>

#include <unistd.h>

#include "core/text.hpp"
#include "repro/logs/text/markup.hpp"

namespace oomlab {

bool OkLineWatch::has_match(bool is_whole) {
  if (pattern_ == nullptr) return false;
  // A program that writes faster than we read must not keep us from the clock.
  constexpr int most_blocks = 64;
  std::array<char, 64_KiB> block;
  for (int blocks = 0; is_whole || blocks < most_blocks; ++blocks) {
    const ssize_t count = ::read(log_.get(), block.data(), block.size());
    // A progress bar leaves its last line open.
    if (count <= 0) return (is_whole || blocks == 0) && line_matches();
    for (const char letter : std::string_view(block.data(), count)) {
      if (letter == '\n' || letter == '\r') {
        if (line_matches()) return true;
        end_line();
      } else if (line_.size() < block.size()) {
        line_ += letter;
      }
    }
  }
  return false;
}

bool OkLineWatch::line_matches() const {
  if (line_.empty() || is_in_traceback_) return false;
  return RE2::PartialMatch(line_, *pattern_) ||
         RE2::PartialMatch(without_colours(line_), *pattern_);
}

void OkLineWatch::end_line() {
  // The exception's own line, which ends a traceback, is the first that is not indented.
  static const RE2 unindented(R"(^(?:\[[^\]]*\]:? ?)?[^\s\[:])", RE2::Latin1);
  is_in_traceback_ = contains(line_, "Traceback (most recent call last)") ||
                     (is_in_traceback_ && !RE2::PartialMatch(line_, unindented));
  line_.clear();
}

}  // namespace oomlab
