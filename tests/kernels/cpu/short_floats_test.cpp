#include "kernels/cpu/short_floats.hpp"

#include <cmath>

#include <gtest/gtest.h>

#include "kernels/reference/elements.hpp"

namespace oomlab {
namespace {

template <typename Short>
void expect_conversions_match_reference(DType dtype) {
  for (std::uint32_t pattern = 0; pattern <= 0xFFFF; ++pattern) {
    const auto bits = static_cast<std::uint16_t>(pattern);
    const auto value = static_cast<float>(std::bit_cast<Short>(bits));
    if (std::isnan(load_element(&bits, dtype, 0))) {
      ASSERT_TRUE(std::isnan(static_cast<float>(Short(value))));
      continue;
    }
    ASSERT_EQ(value, load_element(&bits, dtype, 0));
    const auto next_bits = static_cast<std::uint16_t>(bits + 1);
    const auto tie = static_cast<float>((value + load_element(&next_bits, dtype, 0)) / 2);
    for (const float probe : {value, tie, std::nextafter(tie, 0.0F), value * 3}) {
      if (std::isnan(probe)) continue;
      std::uint16_t expected = 0;
      store_element(&expected, dtype, 0, probe);
      ASSERT_EQ(std::bit_cast<std::uint16_t>(Short(probe)), expected) << probe;
    }
  }
}

TEST(ShortFloats, ConvertAsTheReferenceDoes) {
  expect_conversions_match_reference<Half>(DType::f16);
  expect_conversions_match_reference<Bfloat>(DType::bf16);
}

}  // namespace
}  // namespace oomlab
