#pragma once

#include "harness/memory/bfc.hpp"
#include "harness/memory/limit_search.hpp"
#include "harness/memory/workload.hpp"

namespace oomlab {

// Whether BFC serves the whole workload under `limit`, on a device that refuses nothing.
LimitVerdict bfc_verdict(const Workload& workload, const BfcOptions& options, Bytes limit);

}  // namespace oomlab
