#pragma once

#include "kernels/gpu_profile.hpp"
#include "repro/diagnosis.hpp"

namespace oomlab {

// What to do about an incident, most useful first. `card` is the one that the user says it ran on.
std::vector<std::string> advise(const Incident& incident, const LogContext& context, Cause cause,
                                const std::optional<GpuProfile>& card = std::nullopt);

}  // namespace oomlab
