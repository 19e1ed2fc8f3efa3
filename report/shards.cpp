#include "report/shards.hpp"

#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace oomlab {

Shard Shard::parse(std::string_view text) {
  const std::vector<std::string> parts = split(text, '/');
  Shard shard{0, 0};
  if (parts.size() == 2)
    shard = {to_integer(parts[0]).value_or(0), to_integer(parts[1]).value_or(0)};
  if (shard.index < 1 || shard.index > shard.count || shard.count > max_shards) {
    throw InputError("'{}' is not I/N, such as 1/4, with I from 1 to N and N up to {}", text,
                     max_shards);
  }
  return shard;
}

std::string Shard::text() const { return fmt::format("{}/{}", index, count); }

std::string ranges_text(const std::vector<std::int64_t>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
    first = last + 1;
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

}  // namespace oomlab
