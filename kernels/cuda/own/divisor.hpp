#pragma once

#include <bit>
#include <cstdint>

#include "kernels/kernel_code.hpp"

namespace oomlab {

// Divides any non-negative 64-bit integer with a multiplication (Granlund and Montgomery).
class Divisor {
 public:
  Divisor() : Divisor(1) {}
  explicit Divisor(std::int64_t divisor)
      : divisor_(divisor),
        shift_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(divisor - 1)))),
        factor_(
            static_cast<std::uint64_t>((((__uint128_t{1} << shift_) - divisor) << 64) / divisor) +
            1) {}

  OOMLAB_KERNEL_CODE std::int64_t value() const { return divisor_; }

  // Leaves the quotient in `number` and returns the remainder.
  OOMLAB_KERNEL_CODE std::int64_t split(std::int64_t& number) const {
    const auto whole = static_cast<std::uint64_t>(number);
    const auto high = static_cast<std::uint64_t>((static_cast<__uint128_t>(whole) * factor_) >> 64);
    number = static_cast<std::int64_t>((high + whole) >> shift_);
    return static_cast<std::int64_t>(whole) - number * divisor_;
  }

 private:
  std::int64_t divisor_;
  int shift_;
  std::uint64_t factor_;
};

// The same for positions in a tile: exact while number times divisor is below 2^31.
class SmallDivisor {
 public:
  SmallDivisor() : SmallDivisor(1) {}
  explicit SmallDivisor(int divisor) : divisor_(divisor), factor_(0x7FFF'FFFFU / divisor + 1) {}

  OOMLAB_KERNEL_CODE int value() const { return divisor_; }

  OOMLAB_KERNEL_CODE int split(int& number) const {
    const int whole = number;
    number =
        static_cast<int>((std::uint64_t{static_cast<std::uint32_t>(whole) << 1} * factor_) >> 32);
    return whole - number * divisor_;
  }

 private:
  int divisor_;
  std::uint32_t factor_;
};

}  // namespace oomlab
