#pragma once

#include "harness/cases/overrides.hpp"
#include "repro/incident.hpp"

namespace oomlab {

// The log has nothing to rebuild: a negative answer, not bad input.
class NothingToRebuild : public Error {
 public:
  using Error::Error;
};

// The convolution that a log states whole, whether or not it failed: that of a fatal error, else
// the first.
std::optional<Case> stated_convolution(const Log& log);

// The most usual case that fails as the log's first fatal OOM did and agrees with the rest of the
// log. `supplied` fills in what the log lacks.
Case rebuild(const Log& log, const LayerOverrides& supplied = {});

}  // namespace oomlab
