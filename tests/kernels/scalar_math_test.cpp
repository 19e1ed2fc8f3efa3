#include "kernels/scalar_math.hpp"

#include <gtest/gtest.h>

namespace oomlab {
namespace {

TEST(ScalarMath, FloatsAreCloseToDoubles) {
  for (int step = -8600; step <= 8800; ++step) {
    const float x = static_cast<float>(step) / 100;
    const double exact = x;
    ASSERT_NEAR(exponential(x), std::exp(exact), 1e-6 * std::exp(exact));
    ASSERT_NEAR(exponential_less_one(x), std::expm1(exact), 2e-6 * std::abs(std::expm1(exact)));
    ASSERT_NEAR(normal_below(x), normal_below(exact), 1e-6);
  }
  EXPECT_EQ(exponential(-HUGE_VALF), 0);
  EXPECT_EQ(exponential(100.0F), HUGE_VALF);
  EXPECT_TRUE(std::isnan(exponential(NAN)));
}

}  // namespace
}  // namespace oomlab
