#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "repro/logs/text/match.hpp"

namespace oomlab {

// A pattern for RE2 and what to do where it matches. Spaces in the pattern are for its reader:
// they are removed, as the log's are.
struct Rule {
  std::string_view pattern;
  std::function<void(const Match&)> action;
};
using Rules = std::vector<Rule>;

// Takes a log piece by piece and calls the rules' actions in the order of their matches.
class Scanner {
 public:
  explicit Scanner(Rules rules);
  ~Scanner();

  void feed(std::string_view raw, std::size_t first_line);
  // At the end, or where part of the log is left out.
  void flush() { scan(0); }

 private:
  struct Patterns;
  void scan(std::size_t tail);

  Rules rules_;
  std::unique_ptr<Patterns> patterns_;
  SqueezedText squeezed_;
  std::vector<std::size_t> resume_at_;  // for each rule, the end of its last match
};

}  // namespace oomlab
