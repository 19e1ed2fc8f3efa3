#pragma once

#include "cli/case_flags.hpp"
#include "harness/cases/suite.hpp"

namespace oomlab {

struct Input {
  Suite suite;
  std::string logged_card;
};

// What INPUT names, or the layer flags describe, with those flags applied.
Input load_input(const CaseFlags& flags);

}  // namespace oomlab
