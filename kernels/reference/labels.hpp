#pragma once

#include <string>

#include "core/op.hpp"

namespace oomlab {

// "softmax forward, f16 log [3,296,1]", to tell the samples apart.
std::string label_of(const Op& op);

}  // namespace oomlab
