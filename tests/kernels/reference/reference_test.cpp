#include "kernels/reference/reference.hpp"

#include <cmath>

#include <gmock/gmock.h>

#include "kernels/reference/check.hpp"
#include "tests/support/host_operands.hpp"

namespace oomlab {
namespace {

using testing::HostOperands;
using Values = std::vector<double>;

Values output_of(const Op& op, Values x, Values w = {}) {
  Values y(element_count(operands_of(op).back().shape));
  Buffers buffers;
  buffers[Slot::x] = x.data();
  buffers[Slot::w] = w.data();
  buffers[Slot::y] = y.data();
  run_reference(op, buffers);
  return y;
}

double inner_product(const void* left, const void* right, const Shape& shape) {
  double sum = 0;
  for (std::int64_t index = 0; index < element_count(shape); ++index) {
    sum += load_element(left, DType::f64, index) * load_element(right, DType::f64, index);
  }
  return sum;
}

// For a bilinear op, <y, dy> = <x, dx> = <w, dw>.
template <typename Product>
void expect_adjoint(Product op) {
  const std::vector<Operand> shapes = operands_of(op);
  const HostOperands forward(op);
  run_reference(op, forward.buffers);
  op.pass = Pass::backward_data;
  const HostOperands data(op);
  run_reference(op, data.buffers);
  op.pass = Pass::backward_filter;
  const HostOperands filter(op);
  run_reference(op, filter.buffers);
  const double expected =
      inner_product(forward.buffers[Slot::y], data.buffers[Slot::dy], shapes[2].shape);
  EXPECT_NEAR(inner_product(forward.buffers[Slot::x], data.buffers[Slot::dx], shapes[0].shape),
              expected, 1e-9);
  EXPECT_NEAR(inner_product(forward.buffers[Slot::w], filter.buffers[Slot::dw], shapes[1].shape),
              expected, 1e-9);
}

TEST(Reference, ConvolvesByHand) {
  const ConvOp op{Pass::forward, DType::f64, Layout::nchw, {1, 1, 1, 5}, 1,     1,
                  {1, 2},        {1, 2},     {1, 2},       {0, 1},       {0, 1}};
  EXPECT_EQ(output_of(op, {1, 2, 3, 4, 5}, {10, 1}), (Values{2, 24, 40}));
}

TEST(Reference, MultipliesByHand) {
  EXPECT_EQ(output_of(DenseOp{Pass::forward, DType::f64, 1, 2, 3}, {1, 10}, {1, 2, 3, 4, 5, 6}),
            (Values{41, 52, 63}));
}

TEST(Reference, MovesDataByHand) {
  EXPECT_EQ(output_of(TransposeOp{DType::f64, {2, 3}, {1, 0}}, {1, 2, 3, 4, 5, 6}),
            (Values{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(output_of(PadOp{DType::f64, {3}, {2}, {-1}}, {1, 2, 3}), (Values{0, 0, 1, 2}));
  SpaceToBatchOp blocks{false, DType::f64, Layout::nchw, {2, 1, 1, 3}, {1, 2}, {0, 1}, {0, 0}};
  const Values batched{0, 2, 0, 5, 1, 3, 4, 6};
  EXPECT_EQ(output_of(blocks, {1, 2, 3, 4, 5, 6}), batched);
  blocks.inverse = true;
  EXPECT_EQ(output_of(blocks, batched), (Values{1, 2, 3, 4, 5, 6}));
}

TEST(Reference, GradientsAreAdjointToForward) {
  for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
    expect_adjoint(ConvOp{Pass::forward,
                          DType::f64,
                          layout,
                          {2, 4, 7, 9},
                          6,
                          2,
                          {2, 3},
                          {2, 1},
                          {1, 2},
                          {0, 2},
                          {1, 2}});
    expect_adjoint(ConvOp{Pass::forward,
                          DType::f64,
                          layout,
                          {2, 3, 4, 5, 6},
                          2,
                          1,
                          {2, 3, 1},
                          {1, 2, 3},
                          {1, 1, 1},
                          {1, 0, 0},
                          {1, 1, 0}});
  }
  expect_adjoint(DenseOp{Pass::forward, DType::f64, 3, 5, 7});
}

TEST(Reference, BatchNormGradientMatchesADifferenceQuotient) {
  BatchNormOp op{BatchNormOp::Phase::backward, DType::f64, Layout::nhwc, {3, 2, 2, 2}};
  const HostOperands backward(op);
  run_reference(op, backward.buffers);
  op.phase = BatchNormOp::Phase::training;
  const HostOperands forward(op);
  const auto loss = [&] {
    run_reference(op, forward.buffers);
    return inner_product(forward.buffers[Slot::y], backward.buffers[Slot::dy], op.input);
  };
  for (const auto& [value, gradient] :
       {std::pair{Slot::x, Slot::dx}, {Slot::scale, Slot::dscale}, {Slot::bias, Slot::dbias}}) {
    const double before = loss();
    static_cast<double*>(forward.buffers[value])[1] += 1e-7;
    EXPECT_NEAR((loss() - before) / 1e-7, static_cast<double*>(backward.buffers[gradient])[1],
                1e-4);
  }
}

TEST(Elements, EverySixteenBitValueSurvivesARoundTrip) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    for (std::uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
      const auto stored = static_cast<std::uint16_t>(bits);
      const double value = load_element(&stored, dtype, 0);
      std::uint16_t again = 0;
      store_element(&again, dtype, 0, value);
      if (!std::isnan(value)) {
        ASSERT_EQ(again, stored);
      }
    }
  }
  const std::uint16_t largest_half = 0x7BFF;
  EXPECT_EQ(load_element(&largest_half, DType::f16, 0), 65504);
}

TEST(ExpectedOutputs, AllowsTf32ErrorOnlyToTf32Engines) {
  const DenseOp op{Pass::forward, DType::f32, 3, 50, 7};
  const HostOperands host(op);
  const ExpectedOutputs expected(op, host.buffers);
  EXPECT_THAT(expected.mismatch(host.buffers, {}),
              ::testing::Optional(::testing::HasSubstr("nan")));
  run_reference(op, host.buffers);
  EXPECT_EQ(expected.mismatch(host.buffers, {}), std::nullopt);
  static_cast<float*>(host.buffers[Slot::y])[20] += 0.003F;
  EXPECT_NE(expected.mismatch(host.buffers, {}), std::nullopt);
  EXPECT_EQ(expected.mismatch(host.buffers, {.notes = {EngineNote::tensor_core}}), std::nullopt);
}

}  // namespace
}  // namespace oomlab
