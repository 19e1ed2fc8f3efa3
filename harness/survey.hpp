#pragma once

#include <functional>

#include "harness/runner.hpp"

namespace oomlab {

// One engine for one of a case's ops; or, with no engine, why the op has none.
struct SurveyRow {
  std::optional<Engine> engine;
  EngineResult result;
};

struct OpSurvey {
  std::string layer;
  Op op;
  Basis basis = Basis::planned;
  std::vector<SurveyRow> rows;
};

// Told how many engines of an op are done, and how many it has.
using SurveyProgress = std::function<void(std::size_t done, std::size_t total)>;

// The engines of each op of the case's step, checked and timed if the device runs.
std::vector<OpSurvey> survey_engines(const Case& subject, Runner& runner,
                                     const SurveyProgress& progress);

Pass pass_of(const Op& op);

}  // namespace oomlab
