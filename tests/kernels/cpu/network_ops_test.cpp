#include <gtest/gtest.h>

#include "kernels/modules.hpp"
#include "kernels/scalar_math.hpp"
#include "tests/kernels/network_operands.hpp"
#include "tests/support/sample_ops.hpp"

namespace oomlab {
namespace {

void launch_on_cpu(const Op& op, const Buffers& buffers) {
  static const std::unique_ptr<Device> device = cpu_module().open();
  const std::vector<Engine> engines = device->engines(op, EngineScope::all);
  ASSERT_EQ(engines.size(), 1);
  EXPECT_EQ(engines[0].workspace_bytes, 0);
  device->launch(op, engines[0], buffers);
}

TEST(CpuNetworkOps, MatchTheReference) {
  for (const DType dtype : testing::all_dtypes) {
    for (const Op& op : sample_network_ops(dtype)) {
      EXPECT_EQ(testing::first_fault(op, launch_on_cpu), "");
    }
  }
}

TEST(CpuNetworkOps, ShareLargeOpsBetweenThreads) {
  const Shape dims{3, 37, 331};
  const Strided packed{DType::f32, strides_of(dims)};
  const Strided by_channel{DType::f32, {0, 1, 0}};
  for (const Op& op : std::vector<Op>{
           MapOp{MapOp::Function::add, dims, packed, {by_channel, packed}, 2, 3},
           SumOp{dims, packed, by_channel}, SumOp{dims, packed, {DType::f32, {0, 0, 1}}},
           LayerNormOp{Pass::backward, DType::f32, 111, 331}}) {
    EXPECT_EQ(testing::first_fault(op, launch_on_cpu), "");
  }
}

TEST(ScalarMath, FloatsAreCloseToDoubles) {
  for (int step = -8600; step <= 8800; ++step) {
    const float x = static_cast<float>(step) / 100;
    const double wide = x;
    ASSERT_NEAR(exponential(x), std::exp(wide), 1e-6 * std::exp(wide));
    ASSERT_NEAR(exponential_less_one(x), std::expm1(wide), 2e-6 * std::abs(std::expm1(wide)));
    ASSERT_NEAR(normal_below(x), normal_below(wide), 1e-6);
  }
  EXPECT_EQ(exponential(-HUGE_VALF), 0);
  EXPECT_EQ(exponential(100.0F), HUGE_VALF);
  EXPECT_TRUE(std::isnan(exponential(NAN)));
}

}  // namespace
}  // namespace oomlab
