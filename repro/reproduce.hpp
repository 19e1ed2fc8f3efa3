#pragma once

#include "harness/runner.hpp"

namespace oomlab {

// The control: the failing case with one stated thing changed.
struct Fix {
  std::string change;
  std::optional<std::int64_t> batch;
  Trial trial;
};

struct Reproduction {
  Case subject;  // as it was run
  Trial trial;
  bool reproduced = false;
  std::string reason;  // why not
  std::optional<Fix> fix;
  Bytes needed_bytes = 0;             // by the case's own tensors
  std::optional<Bytes> sample_bytes;  // what one more sample adds to that
};

// Runs the case. It is reproduced if the first allocation to fail is the expected one, or, in a
// case that expects none in particular, if any fails.
Reproduction reproduce(Case subject, Runner& runner);

// The smallest change that gets a failing case past its allocation, checked by a trial.
Fix find_fix(const Case& failing, Runner& runner);

}  // namespace oomlab
