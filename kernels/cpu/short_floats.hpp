#pragma once

#include <bit>
#include <cstdint>

#include "core/tensor.hpp"
#include "kernels/kernel_code.hpp"

// The 16-bit types, with conversions free of branches so that loops over them vectorise.
// Both round to nearest, ties to even.

namespace oomlab {

// `condition ? yes : no`, which a compiler will not vectorise if an arm does float arithmetic.
constexpr std::uint32_t select_bits(bool condition, std::uint32_t yes, std::uint32_t no) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

inline constexpr std::uint32_t float_infinity_bits = 0x7F80'0000;

class Half {
 public:
  explicit Half(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = all & 0x7FFF'FFFFU;
    // Adding a half leaves a subnormal's rounded bits at the foot of the sum.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
        std::bit_cast<std::uint32_t>(0.5F);
    const std::uint32_t normal = (magnitude - rebias + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    std::uint32_t bits =
        select_bits(magnitude < std::bit_cast<std::uint32_t>(0x1p-14F), subnormal, normal);
    bits = select_bits(magnitude >= std::bit_cast<std::uint32_t>(0x1p16F), infinity, bits);
    bits = select_bits(magnitude > float_infinity_bits, infinity | 0x200U, bits);
    bits_ = static_cast<std::uint16_t>(bits | ((all >> 16) & 0x8000U));
  }

  explicit operator float() const {
    const std::uint32_t magnitude = bits_ & 0x7FFFU;
    const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
    std::uint32_t bits = select_bits(magnitude < 0x400U, std::bit_cast<std::uint32_t>(subnormal),
                                     (magnitude << 13) + rebias);
    bits |= select_bits(magnitude >= infinity, float_infinity_bits, 0);
    return std::bit_cast<float>(bits | ((bits_ & 0x8000U) << 16));
  }

 private:
  static constexpr std::uint32_t infinity = 0x7C00;
  static constexpr std::uint32_t rebias = (127U - 15U) << 23;

  std::uint16_t bits_;
};

class Bfloat {
 public:
  explicit Bfloat(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = (all + 0x7FFFU + ((all >> 16) & 1U)) >> 16;
    bits_ = static_cast<std::uint16_t>(
        select_bits((all & 0x7FFF'FFFFU) > float_infinity_bits, 0x7FC0, rounded));
  }

  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

 private:
  std::uint16_t bits_;
};

// Calls `run` with a null pointer to the element type.
template <typename Run>
void with_element_type(DType dtype, const Run& run) {
  if (dtype == DType::f32) run(static_cast<float*>(nullptr));
  if (dtype == DType::f16) run(static_cast<Half*>(nullptr));
  if (dtype == DType::bf16) run(static_cast<Bfloat*>(nullptr));
  if (dtype == DType::f64) run(static_cast<double*>(nullptr));
}

}  // namespace oomlab
