#pragma once

#include <algorithm>
#include <memory>

#include "kernels/cpu/loops.hpp"

// Work on a row at a time.

namespace oomlab {

// A longer sum of floats would lose digits.
inline constexpr std::int64_t summed_at_once = 4096;

template <typename A, typename Term>
[[gnu::always_inline]] inline A sum_over(std::int64_t count, const Term& term) {
  double total = 0;
  for (std::int64_t first = 0; first < count; first += summed_at_once) {
    const std::int64_t end = std::min(count, first + summed_at_once);
    A part = 0;
#pragma omp simd reduction(+ : part)
    for (std::int64_t at = first; at < end; ++at) part += term(at);
    total += part;
  }
  return A(total);
}

// Calls work(row, scratch), where scratch(n) is the nth of three rows' room.
template <typename A, typename Work>
void for_each_row(std::int64_t rows, std::int64_t columns, const Work& work) {
#pragma omp parallel if (rows * columns > elements_worth_threads)
  {
    const auto room = std::make_unique_for_overwrite<A[]>(3 * columns);
#pragma omp for schedule(static)
    for (std::int64_t row = 0; row < rows; ++row) {
      work(row, [&](int nth) { return room.get() + nth * columns; });
    }
  }
}

}  // namespace oomlab
