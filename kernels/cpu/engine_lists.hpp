#pragma once

#include <vector>

#include "kernels/cpu/family.hpp"

namespace oomlab {

// Throws Unsupported as Device::engines does.
std::vector<Engine> list_cpu_engines(const Op& op, EngineScope scope);
Runner prepare_cpu_engine(const Op& op, const Engine& engine);

}  // namespace oomlab
