#include <gtest/gtest.h>

#include "kernels/reference/views.hpp"
#include "tests/kernels/cuda/own/host_launcher.hpp"
#include "tests/kernels/network_operands.hpp"
#include "tests/support/sample_ops.hpp"

namespace oomlab {
namespace {

// Each element must be written once.
void launch_on_host(const Op& op, const Buffers& buffers) {
  testing::HostLauncher launcher(op, buffers);
  ASSERT_EQ(launcher.launch(), cudaSuccess) << label_of(op);
  Bytes written = 0;
  for (const Operand& operand : operands_of(op)) {
    if (operand.is_output) written += WrittenElements(op, operand).count() * size_of(operand.dtype);
  }
  EXPECT_EQ(launcher.stored_bytes, written) << label_of(op);
}

TEST(NetworkKernels, MatchTheReference) {
  for (const DType dtype : testing::all_dtypes) {
    for (const Op& op : sample_network_ops(dtype)) {
      EXPECT_EQ(testing::first_fault(op, launch_on_host), "");
    }
  }
}

TEST(NetworkKernels, TheLargestTeamsMatchTheReference) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const Op& op : std::vector<Op>{
             SumOp{{3, 2, 3001}, {dtype, {6002, 3001, 1}}, {dtype, {0, 1, 0}}},
             SumOp{{1201, 9}, {dtype, {9, 1}}, {dtype, {0, 1}}},
             LayerNormOp{Pass::forward, dtype, 2, 2501}, LayerNormOp{Pass::backward, dtype, 601, 3},
             SoftmaxOp{Pass::forward, false, dtype, 1, 5003},
             LikelihoodOp{Pass::forward, dtype, 3, 2, 701}}) {
      EXPECT_EQ(testing::first_fault(op, launch_on_host), "");
    }
  }
}

TEST(NetworkKernels, GradientsFindEveryWindow) {
  for (std::int64_t from = 1; from <= 15; ++from) {
    for (const std::int64_t to : {1, 2, 3, 6, 7, 10, 13, 41, 46}) {
      const Shape input{1, 1, from};
      const Shape output{1, 1, to};
      for (const Op& op :
           std::vector<Op>{ResizeOp{Pass::backward, false, DType::f32, Layout::nchw, input, output},
                           ResizeOp{Pass::backward, true, DType::f32, Layout::nchw, input, output},
                           PoolOp{Pass::backward, PoolOp::Kind::adaptive, DType::f32, Layout::nchw,
                                  input, output}}) {
        EXPECT_EQ(testing::first_fault(op, launch_on_host), "");
      }
    }
  }
}

TEST(NetworkKernels, PackedMapsMoveWholeChunks) {
  for (const DType dtype : testing::all_dtypes) {
    const Shape dims{2, 8, 7, 7};
    const Strided view{dtype, strides_of(dims, Layout::nhwc)};
    const MapOp op{MapOp::Function::add, dims, view, {view, view}, 1, 1};
    const testing::NetworkOperands host(op);
    testing::HostLauncher launcher(op, host.buffers);
    ASSERT_EQ(launcher.launch(), cudaSuccess);
    EXPECT_EQ(launcher.narrow_bytes, 0);
  }
}

}  // namespace
}  // namespace oomlab
