#pragma once

#include <string>

#include "kernels/cudnn/backend.hpp"
#include "kernels/gpu_profile.hpp"

namespace oomlab {

// The JSON from which cuDNN learns about a card that is not there.
std::string description_json(const GpuProfile& profile);

BackendDescriptor describe_to_cudnn(const GpuProfile& profile);

// Equal for two profiles only if the loaded cuDNN gives both the same engines.
std::string answer_group(const GpuProfile& profile);

// False where asking the loaded cuDNN about this model would crash the process.
bool cudnn_can_plan_for(int compute_capability);

}  // namespace oomlab
