#pragma once

#include "report/json.hpp"

namespace oomlab {

// The result of the unsharded run. Throws InputError, naming every missing or repeated shard.
Json merge_shards(const std::vector<std::string>& paths);

}  // namespace oomlab
