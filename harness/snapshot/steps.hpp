#pragma once

#include "harness/snapshot/history.hpp"

namespace oomlab {

// Memory from one site that later steps did not give back.
struct Leak {
  SiteId site = 0;
  Bytes bytes = 0;          // gained over `steps`
  std::int64_t blocks = 0;  // likewise
  std::size_t steps = 0;
};

// The event with which each repetition of the program's loop begins. Empty if none shows.
std::vector<std::size_t> find_steps(const Snapshot& snapshot, const History& history);

// Fewer steps cannot tell a leak from warming up.
inline constexpr std::size_t fewest_steps_for_leaks = 5;

// Largest first.
std::vector<Leak> find_leaks(const Snapshot& snapshot, const History& history,
                             const std::vector<std::size_t>& steps);

}  // namespace oomlab
