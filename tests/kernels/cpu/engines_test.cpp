#include <algorithm>
#include <set>

#include <gmock/gmock.h>

#include "kernels/modules.hpp"
#include "kernels/reference/check.hpp"
#include "tests/support/guarded_operands.hpp"
#include "tests/support/host_operands.hpp"
#include "tests/support/sample_ops.hpp"

namespace oomlab {
namespace {

Device& cpu() {
  static const std::unique_ptr<Device> device = cpu_module().open();
  return *device;
}

void expect_every_engine_right(const Op& op) {
  const testing::HostOperands host(op);
  const ExpectedOutputs expected(op, host.buffers);
  for (const Engine& engine : cpu().engines(op, EngineScope::all)) {
    SCOPED_TRACE(fmt::format("{} {} of {} by {}", name_of(dtype_of(op)), describe(op),
                             format_shape(operands_of(op)[0].shape), engine.name));
    testing::GuardedOperands guarded(op, host.buffers, engine.workspace_bytes);
    cpu().launch(op, engine, guarded.buffers);
    EXPECT_EQ(expected.mismatch(guarded.buffers, engine).value_or(""), "");
    EXPECT_TRUE(guarded.guards_intact());
  }
}

// Which of the short types oneDNN has depends on its version and on the CPU.
void expect_right_or_explained(const Op& op) {
  try {
    cpu().engines(op, EngineScope::first);
  } catch (const Unsupported& refusal) {
    EXPECT_NE(dtype_of(op), DType::f32);
    EXPECT_THAT(refusal.what(), ::testing::HasSubstr(name_of(dtype_of(op))));
    return;
  }
  expect_every_engine_right(op);
}

ConvOp sample_conv(const Shape& input, std::int64_t filters, std::int64_t groups,
                   const Shape& kernel) {
  const Shape ones(kernel.size(), 1);
  Shape half = kernel;
  for (std::int64_t& extent : half) extent /= 2;
  return {Pass::forward, DType::f32, Layout::nchw, input, filters, groups,
          kernel,        ones,       ones,         half,  half};
}

std::vector<ConvOp> sample_convs() {
  std::vector<ConvOp> convs{
      sample_conv({2, 19, 9, 11}, 21, 1, {3, 3}), sample_conv({3, 3, 12, 10}, 17, 1, {5, 3}),
      sample_conv({2, 5, 13, 9}, 7, 1, {3, 2}),   sample_conv({2, 12, 7, 5}, 18, 3, {3, 3}),
      sample_conv({2, 17, 7, 6}, 17, 17, {3, 3}), sample_conv({1, 19, 23, 25}, 18, 1, {1, 1}),
      sample_conv({3, 1, 1, 23}, 5, 1, {1, 4}),   sample_conv({2, 5, 4, 6, 5}, 7, 1, {2, 3, 3}),
      sample_conv({2, 16, 6, 7}, 32, 1, {3, 3})};
  convs[1].stride = {2, 3};
  convs[1].pad_before = {1, 0};
  convs[2].dilation = {2, 3};
  convs[2].pad_after = {2, 0};
  convs[7].stride = {1, 2, 1};
  return convs;
}

TEST(CpuEngines, Convolutions) {
  for (ConvOp op : sample_convs()) {
    for (const Pass pass : testing::product_passes) {
      for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
        op.pass = pass;
        op.layout = layout;
        expect_every_engine_right(op);
      }
    }
  }
}

TEST(CpuEngines, ConvolutionsOfOtherTypes) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f64}) {
    for (const Pass pass : testing::product_passes) {
      for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
        ConvOp op = sample_convs()[0];
        op.dtype = dtype;
        op.pass = pass;
        op.layout = layout;
        expect_right_or_explained(op);
      }
    }
  }
}

TEST(CpuEngines, BatchNorms) {
  using Phase = BatchNormOp::Phase;
  for (const Shape& input :
       {Shape{3, 19, 5, 7}, Shape{9, 5}, Shape{2, 3, 4507}, Shape{2, 32, 3, 2, 5}}) {
    for (const Phase phase : {Phase::inference, Phase::training, Phase::backward}) {
      for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
        for (const DType dtype : testing::all_dtypes) {
          expect_right_or_explained(BatchNormOp{phase, dtype, layout, input});
        }
      }
    }
  }
}

// Large enough for threads: rows shared out, strips shared out, and a last strip that is narrower.
TEST(CpuEngines, BatchNormsInSeveralStrips) {
  using Phase = BatchNormOp::Phase;
  for (const Shape& input : {Shape{3, 1030, 5, 5}, Shape{2, 259, 15, 17}, Shape{7, 17, 16, 19}}) {
    for (const Phase phase : {Phase::inference, Phase::training, Phase::backward}) {
      for (const Layout layout : {Layout::nchw, Layout::nhwc})
        expect_every_engine_right(BatchNormOp{phase, DType::f32, layout, input});
    }
  }
}

TEST(CpuEngines, DenseLayers) {
  for (const Shape& size : {Shape{5, 37, 19}, Shape{1, 7, 70}, Shape{33, 1, 2}, Shape{3, 9, 1}}) {
    for (const Pass pass : testing::product_passes) {
      for (const DType dtype : testing::all_dtypes) {
        expect_right_or_explained(DenseOp{pass, dtype, size[0], size[1], size[2]});
      }
    }
  }
}

TEST(CpuEngines, MovesBiasesAndFills) {
  for (const DType dtype : testing::all_dtypes) {
    for (const Op& op : testing::sample_simple_ops(dtype)) expect_every_engine_right(op);
  }
}

TEST(CpuEngines, OutputMayBeTheInput) {
  for (const Op& op : {Op{BatchNormOp{.input = {3, 19, 5, 7}}},
                       Op{BiasOp{.outer = 3, .channels = 5, .inner = 37}}}) {
    for (const Engine& engine : cpu().engines(op, EngineScope::all)) {
      const testing::HostOperands host(op);
      testing::GuardedOperands guarded(op, host.buffers, engine.workspace_bytes);
      guarded.buffers[Slot::y] = guarded.buffers[Slot::x];
      cpu().launch(op, engine, guarded.buffers);
      EXPECT_EQ(ExpectedOutputs(op, host.buffers).mismatch(guarded.buffers, engine).value_or(""),
                "")
          << engine.name;
    }
  }
}

TEST(CpuEngines, ScopesAgree) {
  for (ConvOp op : sample_convs()) {
    for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
      op.layout = layout;
      const auto names = [&](EngineScope scope) {
        std::vector<std::string> list;
        for (const Engine& engine : cpu().engines(op, scope)) list.push_back(engine.name);
        return list;
      };
      const std::vector<std::string> all = names(EngineScope::all);
      const std::vector<std::string> offered = names(EngineScope::offered);
      EXPECT_EQ(std::set(all.begin(), all.end()).size(), all.size());
      EXPECT_TRUE(std::equal(offered.begin(), offered.end(), all.begin()));
      EXPECT_THAT(names(EngineScope::first), ::testing::ElementsAre(offered[0]));
      EXPECT_THAT(names(EngineScope::fallback), ::testing::IsSubsetOf(offered));
      for (const Engine& engine : cpu().engines(op, EngineScope::all)) {
        EXPECT_EQ(engine.name.starts_with("ref"), engine.has(EngineNote::reference_code));
        EXPECT_FALSE(engine.rank == 1 && engine.has(EngineNote::reference_code));
      }
    }
  }
}

TEST(CpuEngines, CopiesCountAsWorkspace) {
  const BatchNormOp op{.input = {4, 3, 10, 10}};
  const std::vector<Engine> engines = cpu().engines(op, EngineScope::all);
  const auto blocked = std::ranges::find_if(
      engines, [](const Engine& engine) { return engine.name.ends_with("{nChw16c}"); });
  ASSERT_NE(blocked, engines.end());
  EXPECT_GE(blocked->workspace_bytes, 2 * byte_count({4, 16, 10, 10}, DType::f32));
}

TEST(CpuEngines, RefusesWhatItCannotDo) {
  EXPECT_THROW(cpu().engines(sample_convs()[0], EngineScope::legacy), Unsupported);
  EXPECT_THROW(cpu().launch(sample_convs()[0], Engine{.name = "eng0"}, {}), Unsupported);
  EXPECT_THROW(cpu().engines(sample_conv({1, 64, 8192, 8192}, 4, 1, {3, 3}), EngineScope::first),
               Unsupported);
  EXPECT_THROW(cpu().engines(DenseOp{.features = std::int64_t{1} << 31}, EngineScope::first),
               Unsupported);
}

}  // namespace
}  // namespace oomlab
