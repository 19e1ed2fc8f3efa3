#pragma once

#include "harness/trial.hpp"

namespace oomlab {

// Values for Case::checkpoints that cut a network into stretches which keep about equally much for
// the backward pass: two stretches first, then ever more. Empty if it cannot be cut.
std::vector<std::vector<std::string>> balanced_checkpoints(Case network, const DeviceInfo& device);

}  // namespace oomlab
