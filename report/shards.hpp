#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/json.hpp"

namespace oomlab {

inline constexpr std::int64_t max_shards = 10'000;

// Part `index` of `count`, from 1. It has every count-th point of a run.
struct Shard {
  std::int64_t index = 1;
  std::int64_t count = 1;

  static Shard parse(std::string_view text);
  std::string text() const;
};

// "1-3,7" for ascending numbers.
std::string ranges_text(const std::vector<std::int64_t>& numbers);

// Sixteen hex digits that are the same on every machine (FNV-1a).
std::string digest(std::string_view text);

// What must stay the same for rows to belong together, from a device's entry in a context.
std::string device_identity(const std::string& id, const Json& entry);
// How two results' `run` keys differ, as words after "is from". Empty if they do not.
std::string run_difference(const Json& theirs, const Json& ours);

// Whether a device failed at a point, so that running it again may give other rows.
bool has_error_row(const Json& rows);

// The result of the unsharded run. Throws InputError, naming every missing or repeated shard.
Json merge_shards(const std::vector<std::string>& paths);

}  // namespace oomlab
