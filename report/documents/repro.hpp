#pragma once

#include "report/documents/common.hpp"
#include "repro/reproduce.hpp"

namespace oomlab {

// A suite's document has these as rows. One case's has the keys at its top.
Json repro_row(const Reproduction& result, const DeviceInfo& device);
Page repro_page(const Json& document);

}  // namespace oomlab
