#pragma once

#include "kernels/modules.hpp"
#include "report/documents/common.hpp"

namespace oomlab {

Json devices_document(const std::vector<GpuProfile>& models, const std::vector<LocalGpu>& local,
                      const RunContext& context);
Page devices_page(const Json& document);

}  // namespace oomlab
