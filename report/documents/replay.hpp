#pragma once

#include "harness/memory/trace_replay.hpp"
#include "report/documents/common.hpp"

namespace oomlab {

// `device` is null for a replay on no device. The rows are added apart, since there may be millions
// and a page shows only a few.
Json replay_document(const Replay& replay, const DeviceInfo* device = nullptr);
void add_replay_rows(const Trace& trace, Json& document);
inline constexpr std::size_t most_replay_rows_shown = 40;
Page replay_page(const Json& document);

}  // namespace oomlab
