#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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

}  // namespace oomlab
