#pragma once

#include "cli/command.hpp"
#include "report/json.hpp"

namespace oomlab {

// Whether the device itself failed at a point, or gave a wrong result.
bool has_broken_row(const Json& rows);

// Of a result of sweep, algos or bisect. One shard alone gives no negative answer.
ExitStatus exit_status_of(const Json& document);

}  // namespace oomlab
