#include "kernels/reference/elements.hpp"

#include <bit>
#include <cmath>

namespace oomlab {
namespace {

constexpr std::uint32_t half_sign = 0x8000;
constexpr std::uint32_t half_infinity = 0x7C00;
// Moving an f16's bits into an f32's fields leaves the exponent short by the biases' difference.
constexpr float half_rebias = 0x1p112F;
constexpr int half_dropped_bits = 13;
constexpr int bfloat_dropped_bits = 16;

std::uint32_t drop_bits_to_even(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1U)) >> count;
}

float from_half(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & ~half_sign;
  float value = std::bit_cast<float>(magnitude << half_dropped_bits) * half_rebias;
  if (magnitude >= half_infinity) value = magnitude == half_infinity ? INFINITY : NAN;
  return (bits & half_sign) != 0 ? -value : value;
}

std::uint16_t to_half(float value) {
  constexpr float least_normal = 0x1p-14F;
  constexpr float rounds_to_infinity = 65520;
  const float magnitude = std::fabs(value);
  std::uint32_t bits = std::isnan(value) ? half_infinity | 0x200U : half_infinity;
  if (magnitude < least_normal) {
    bits = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else if (magnitude < rounds_to_infinity) {
    bits =
        drop_bits_to_even(std::bit_cast<std::uint32_t>(magnitude / half_rebias), half_dropped_bits);
  }
  return static_cast<std::uint16_t>(std::signbit(value) ? bits | half_sign : bits);
}

float from_bfloat(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << bfloat_dropped_bits);
}

std::uint16_t to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(std::isnan(value) ? NAN : value);
  return static_cast<std::uint16_t>(drop_bits_to_even(bits, bfloat_dropped_bits));
}

}  // namespace

double load_element(const void* tensor, DType dtype, std::int64_t index) {
  if (dtype == DType::f32) return static_cast<const float*>(tensor)[index];
  if (dtype == DType::f64) return static_cast<const double*>(tensor)[index];
  const std::uint16_t bits = static_cast<const std::uint16_t*>(tensor)[index];
  return dtype == DType::f16 ? from_half(bits) : from_bfloat(bits);
}

void store_element(void* tensor, DType dtype, std::int64_t index, double value) {
  const auto single = static_cast<float>(value);
  if (dtype == DType::f32) {
    static_cast<float*>(tensor)[index] = single;
  } else if (dtype == DType::f64) {
    static_cast<double*>(tensor)[index] = value;
  } else {
    static_cast<std::uint16_t*>(tensor)[index] =
        dtype == DType::f16 ? to_half(single) : to_bfloat(single);
  }
}

Shape coordinates_of(std::int64_t index, const Shape& logical, Layout layout) {
  Shape coordinates = strides_of(logical, layout);
  for (std::size_t axis = 0; axis < logical.size(); ++axis) {
    coordinates[axis] = index / coordinates[axis] % logical[axis];
  }
  return coordinates;
}

std::int64_t index_of(const Shape& coordinates, const Shape& strides) {
  std::int64_t index = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    index += coordinates[axis] * strides[axis];
  }
  return index;
}

}  // namespace oomlab
