#include <gtest/gtest.h>

#include "kernels/modules.hpp"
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

}  // namespace
}  // namespace oomlab
