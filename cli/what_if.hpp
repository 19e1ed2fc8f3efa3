#pragma once

#include "cli/common/case_flags.hpp"
#include "cli/common/output.hpp"
#include "harness/memory/trace.hpp"

namespace oomlab {

// `replay --what-if`. `limit` is the one that the user gave.
ExitStatus answer_what_if(const Trace& trace, std::optional<Bytes> limit, const DeviceFlags& flags,
                          const Json& snapshot, const Output& output);

}  // namespace oomlab
