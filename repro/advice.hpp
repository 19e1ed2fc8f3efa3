#pragma once

#include "repro/diagnosis.hpp"

namespace oomlab {

// What to do about an incident, most useful first.
std::vector<std::string> advise(const Incident& incident, const LogContext& context, Cause cause);

}  // namespace oomlab
