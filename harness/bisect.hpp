#pragma once

#include "harness/batch_search.hpp"
#include "harness/runner.hpp"

namespace oomlab {

struct BisectOptions {
  std::int64_t max_batch = 65'536;
  std::int64_t budget = 4096;  // the most candidates that are all tried
};

struct Bisection {
  BatchSearch search;
  bool exact = false;   // no larger batch fits
  bool capped = false;  // the search stopped at BisectOptions::max_batch
  Basis basis = Basis::planned;
  int runs = 0;                         // on a device that runs
  bool plan_held = true;                // the runs agreed with the plan
  Trial largest;                        // at max_batch; or at batch 1, if none fits
  std::optional<Failure> next_failure;  // at max_batch + 1
};

// The largest batch of a case. A device that runs confirms the plan at its edges.
Bisection bisect(Case subject, Runner& runner, const BisectOptions& options);

}  // namespace oomlab
