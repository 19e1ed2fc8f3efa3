#include <gmock/gmock.h>

#include "kernels/reference/check.hpp"
#include "tests/kernels/cuda/fake_card.hpp"
#include "tests/support/driver_stub.hpp"
#include "tests/support/host_operands.hpp"

namespace oomlab::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::array all_types{DType::f32, DType::f16, DType::bf16, DType::f64};
constexpr std::array product_passes{Pass::forward, Pass::backward_data, Pass::backward_filter};

// An op's tensors on the device, each in an allocation of exactly its size.
class OnDevice {
 public:
  OnDevice(Device& device, const Op& op, const Engine& engine) : device_(device), host(op) {
    for (const Operand& operand : operands_of(op)) {
      allocate(operand.slot, operand.bytes());
      device.copy_from_host(buffers[operand.slot], host.buffers[operand.slot], operand.bytes());
    }
    allocate(Slot::workspace, engine.workspace_bytes);
    allocate(Slot::reserve, engine.reserve_bytes);
  }
  ~OnDevice() {
    for (const auto& [region, bytes] : regions_) device_.memory().release(region, bytes);
  }

 private:
  void allocate(Slot slot, Bytes bytes) {
    if (bytes == 0) return;
    regions_.emplace_back(device_.memory().reserve(bytes).value(), bytes);
    buffers[slot] = reinterpret_cast<void*>(regions_.back().first);
  }

  Device& device_;
  std::vector<std::pair<Address, Bytes>> regions_;

 public:
  HostOperands host;
  Buffers buffers;
};

ConvOp small_conv() {
  return {.input = {2, 4, 7, 6},
          .filters = 6,
          .kernel = {3, 2},
          .stride = {1, 1},
          .dilation = {1, 1},
          .pad_before = {1, 0},
          .pad_after = {1, 0}};
}

class LiveDevice : public FakeCard {
 protected:
  Device& device() {
    if (device_ == nullptr) device_ = cuda_module().open_live(0, {});
    return *device_;
  }
  void TearDown() override {
    device_.reset();
    FakeCard::TearDown();
  }

  Engine first(const Op& op) { return device().engines(op, EngineScope::first).at(0); }

  void expect_right(const Op& op, const Engine& engine) {
    const OnDevice tensors(device(), op, engine);
    const ExpectedOutputs expected(op, tensors.host.buffers);
    device().launch(op, engine, tensors.buffers);
    for (const Operand& operand : operands_of(op)) {
      if (!operand.is_output) continue;
      device().copy_to_host(tensors.host.buffers[operand.slot], tensors.buffers[operand.slot],
                            operand.bytes());
    }
    EXPECT_EQ(expected.mismatch(tensors.host.buffers, {}).value_or(""), "")
        << describe(op) << " in " << name_of(dtype_of(op)) << " with " << engine.name;
  }

  void expect_all_right(const Op& op) {
    for (const Engine& engine : device().engines(op, EngineScope::all)) expect_right(op, engine);
  }

  Engine engine_with_workspace(const Op& op) {
    for (const Engine& engine : device().engines(op, EngineScope::offered)) {
      if (engine.workspace_bytes > tensor_alignment) return engine;
    }
    throw Error("no engine has a workspace");
  }

  // "name workspace rank" for each.
  std::vector<std::string> listed(const Op& op, EngineScope scope) {
    std::vector<std::string> rows;
    for (const Engine& engine : device().engines(op, scope)) {
      rows.push_back(
          fmt::format("{} {} {}", engine.name, engine.workspace_bytes, engine.rank.value_or(0)));
    }
    return rows;
  }

  static std::string index_of(const Engine& engine) {
    return engine.name.substr(3, engine.name.find('{') - 3);
  }

 private:
  std::unique_ptr<Device> device_;
};

TEST_F(LiveDevice, ConvolutionsMatchTheReference) {
  const std::vector<ConvOp> shapes{small_conv(),
                                   {.input = {3, 4, 9, 8},
                                    .filters = 6,
                                    .groups = 2,
                                    .kernel = {3, 2},
                                    .stride = {2, 1},
                                    .dilation = {1, 2},
                                    .pad_before = {0, 1},
                                    .pad_after = {1, 2}},
                                   {.input = {2, 3, 1, 11},
                                    .filters = 3,
                                    .groups = 3,
                                    .kernel = {1, 4},
                                    .stride = {1, 2},
                                    .dilation = {1, 1},
                                    .pad_before = {0, 1},
                                    .pad_after = {0, 1}},
                                   {.input = {2, 3, 4, 5, 6},
                                    .filters = 2,
                                    .kernel = {2, 3, 1},
                                    .stride = {1, 1, 2},
                                    .dilation = {1, 1, 1},
                                    .pad_before = {0, 1, 0},
                                    .pad_after = {0, 1, 0}}};
  for (ConvOp op : shapes) {
    for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
      for (const DType dtype : all_types) {
        for (const Pass pass : product_passes) {
          op.layout = layout;
          op.dtype = dtype;
          op.pass = pass;
          SCOPED_TRACE(format_shape(op.input) + " " + name_of(layout));
          expect_right(op, first(op));
        }
      }
    }
  }
}

TEST_F(LiveDevice, EveryListedConvolutionEngineLaunches) { expect_all_right(small_conv()); }

TEST_F(LiveDevice, ListsWhatThePlannedDeviceDoes) {
  const auto planned = cuda_module().open_planned(find_gpu("h100-sxm"));
  const auto summary = [](Device& from) {
    std::string text;
    for (const Engine& engine : from.engines(small_conv(), EngineScope::all)) {
      text +=
          fmt::format("{} {} {}\n", engine.name, engine.workspace_bytes, engine.rank.value_or(0));
    }
    return text;
  };
  EXPECT_EQ(summary(device()), summary(*planned));
  const BatchNormOp norm{BatchNormOp::Phase::training, DType::f16, Layout::nhwc, {2, 4, 3, 3}};
  EXPECT_EQ(first(norm).name, planned->engines(norm, EngineScope::first).at(0).name);
}

TEST_F(LiveDevice, BatchNormsMatchTheReference) {
  using Phase = BatchNormOp::Phase;
  for (const Shape& input : {Shape{7, 3}, {4, 3, 5}, {2, 3, 4, 5}, {2, 3, 2, 4, 5}}) {
    for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
      for (const DType dtype : all_types) {
        for (const Phase phase : {Phase::inference, Phase::training, Phase::backward}) {
          SCOPED_TRACE(format_shape(input) + " " + name_of(layout));
          expect_all_right(BatchNormOp{phase, dtype, layout, input});
        }
      }
    }
  }
}

TEST_F(LiveDevice, DenseLayersMatchTheReference) {
  for (const DType dtype : all_types) {
    for (const Pass pass : product_passes) expect_all_right(DenseOp{pass, dtype, 3, 5, 7});
  }
}

TEST_F(LiveDevice, NamesDenseAlgorithmsByTheirSettings) {
  const DenseOp op{.batch = 3, .features = 5, .units = 7};
  const std::vector<Engine> offered = device().engines(op, EngineScope::offered);
  ASSERT_EQ(offered.size(), 2);
  EXPECT_EQ(offered[0].name, "algo1{split=2}");
  EXPECT_EQ(offered[0].workspace_bytes, 4096);
  EXPECT_EQ(offered[1].rank, 2);
  const std::vector<Engine> fallback = device().engines(op, EngineScope::fallback);
  ASSERT_EQ(fallback.size(), 1);
  EXPECT_EQ(fallback[0].name, offered[1].name);
}

TEST_F(LiveDevice, OnlyTheListOfAllDenseAlgorithmsHasTf32) {
  DenseOp op{.batch = 3, .features = 5, .units = 7};
  EXPECT_THAT(listed(op, EngineScope::all),
              ElementsAre("algo1{split=2} 4096 1", "algo0{split=1} 0 2", "algo4{split=1} 0 0",
                          "tf32_algo3{split=1} 0 0"));
  EXPECT_TRUE(device().engines(op, EngineScope::all).back().has(EngineNote::tensor_core));
  op.dtype = DType::f16;
  EXPECT_EQ(listed(op, EngineScope::all).size(), 3);
}

TEST_F(LiveDevice, LegacyAlgorithmsAreRankedAndMatchTheReference) {
  ConvOp op = small_conv();
  op.groups = 2;
  op.stride = {2, 1};
  EXPECT_THAT(listed(op, EngineScope::legacy), ElementsAre("FFT_TILING 5000 1", "IMPLICIT_GEMM 0 2",
                                                           "IMPLICIT_PRECOMP_GEMM 1000 0"));
  for (const Pass pass : product_passes) {
    for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
      op.pass = pass;
      op.layout = layout;
      op.dtype = layout == Layout::nchw ? DType::f64 : DType::f32;
      for (const Engine& engine : device().engines(op, EngineScope::legacy))
        expect_right(op, engine);
    }
  }
  EXPECT_THAT(device().engines(op, EngineScope::legacy).at(0).notes,
              ElementsAre(EngineNote::tensor_core, EngineNote::winograd));
}

TEST_F(LiveDevice, WhatHasNoLegacyAlgorithmsNamesTheCure) {
  ConvOp lopsided = small_conv();
  lopsided.pad_after = {2, 0};
  for (const Op& op : {Op{lopsided}, Op{DenseOp{}}}) {
    EXPECT_THAT([&] { listed(op, EngineScope::legacy); },
                ThrowsMessage<Unsupported>(HasSubstr("leave out --api legacy")));
  }
  const auto planned = cuda_module().open_planned(find_gpu("t4"));
  EXPECT_THAT([&] { planned->engines(small_conv(), EngineScope::legacy); },
              ThrowsMessage<Unsupported>(HasSubstr("cuda:N")));
}

TEST_F(LiveDevice, TheGraphApisBatchNormIsListedButNeverOffered) {
  const auto planned = cuda_module().open_planned(find_gpu("h100-sxm"));
  for (const auto phase : {BatchNormOp::Phase::training, BatchNormOp::Phase::backward}) {
    const BatchNormOp op{phase, DType::f16, Layout::nhwc, {4, 32, 5, 3}};
    for (Device* from : {&device(), planned.get()}) {
      const Engine last = from->engines(op, EngineScope::all).back();
      EXPECT_TRUE(last.name.starts_with("eng")) << last.name;
      EXPECT_EQ(last.rank, std::nullopt);
      EXPECT_TRUE(from->engines(op, EngineScope::offered).back().name.starts_with("spatial"));
    }
    expect_all_right(op);
  }
}

TEST_F(LiveDevice, EachTileShapeAndCudnnsTransformIsAnEngine) {
  for (const Shape& perm : {Shape{0, 2, 3, 1}, Shape{0, 3, 1, 2}}) {
    const TransposeOp op{DType::f32, {2, 67, 3, 35}, perm};
    const std::vector<Engine> engines = device().engines(op, EngineScope::all);
    ASSERT_GT(engines.size(), 3);
    EXPECT_EQ(engines.back().name, "cudnnTransformTensor");
    EXPECT_THAT(listed(op, EngineScope::offered), ElementsAre("oomlab 0 1"));
    expect_all_right(op);
    EXPECT_EQ(fake_cuda::counts().last_variant, engines.size() - 3);
    EXPECT_THROW(expect_right(op, {"tile0x0t0"}), Unsupported);
  }
}

TEST_F(LiveDevice, OtherOpsReachOurOwnKernels) {
  for (const DType dtype : all_types) {
    expect_all_right(BiasOp{Pass::forward, dtype, 2, 3, 4});
    expect_all_right(BiasOp{Pass::backward, dtype, 2, 3, 4});
    expect_all_right(TransposeOp{dtype, {2, 3, 4}, {2, 0, 1}});
    expect_all_right(PadOp{dtype, {2, 3}, {1, 0}, {0, 2}});
    expect_all_right(
        SpaceToBatchOp{false, dtype, Layout::nhwc, {1, 2, 3, 4}, {2, 2}, {0, 0}, {1, 0}});
    expect_all_right(FillOp{dtype, 9, 1});
  }
}

TEST_F(LiveDevice, RefusesWhatTheCardOrLibraryLacks) {
  set("MODEL", "t4");
  EXPECT_THAT([&] { first(DenseOp{.dtype = DType::bf16}); },
              ThrowsMessage<Unsupported>(HasSubstr("compute capability 8.0")));
  EXPECT_THAT([&] { first(BatchNormOp{.input = {4096, 64, 128, 128}}); },
              ThrowsMessage<Unsupported>(HasSubstr("2^31")));
}

TEST_F(LiveDevice, LaterLaunchesNeitherPlanNorWait) {
  const Engine engine = first(small_conv());
  const OnDevice tensors(device(), small_conv(), engine);
  const auto launch = [&] { device().launch(small_conv(), engine, tensors.buffers); };
  launch();
  const fake_cuda::Counts before = fake_cuda::counts();
  launch();
  EXPECT_EQ(fake_cuda::counts().launches, before.launches + 1);
  EXPECT_EQ(fake_cuda::counts().plans, before.plans);
  EXPECT_EQ(fake_cuda::counts().waits, before.waits);
}

TEST_F(LiveDevice, WorksAfterAnAllocationIsRefused) {
  set("MEMORY", "2GiB");
  EXPECT_EQ(device().memory().reserve(2_GiB), std::nullopt);
  expect_all_right(FillOp{.count = 5});
  fake_cuda::reset();
  set("FAIL_MALLOC", "1");
  EXPECT_EQ(device().memory().reserve(256), std::nullopt);
  expect_all_right(FillOp{.count = 5});
}

TEST_F(LiveDevice, ALibrarysOwnOomIsNotFatal) {
  const std::vector<Op> ops{small_conv(), BatchNormOp{.input = {2, 3}}, DenseOp{},
                            FillOp{.count = 1}};
  for (const Op& op : ops) {
    const Engine engine = first(op);
    set("OOM_LAUNCH", std::to_string(fake_cuda::counts().launches + 1));
    EXPECT_THROW(expect_right(op, engine), LibraryOutOfMemory) << describe(op);
    expect_right(op, engine);
  }
}

TEST_F(LiveDevice, AnEngineThatRefusesIsUnsupportedWithCudnnsReason) {
  const Engine engine = first(small_conv());
  const auto run = [&] { expect_right(small_conv(), engine); };
  set("REFUSE_ENGINE", index_of(engine));
  EXPECT_THAT(run, ThrowsMessage<Unsupported>(AllOf(HasSubstr(engine.name), HasSubstr("refuses"))));
  set("REFUSE_ENGINE", "");
  set("FAIL_ENGINE", index_of(engine));
  EXPECT_THAT(run, ThrowsMessage<Unsupported>(AllOf(HasSubstr(engine.name), HasSubstr("fails"))));
  set("FAIL_ENGINE", "");
  run();
}

TEST_F(LiveDevice, AFailureOnAFullCardIsAnOom) {
  set("MEMORY", "1GiB");
  const Engine engine = first(small_conv());
  const Address hog = device().memory().reserve(760_MiB).value();
  set("FAIL_ENGINE", index_of(engine));
  EXPECT_THROW(expect_right(small_conv(), engine), LibraryOutOfMemory);
  device().memory().release(hog, 760_MiB);
}

TEST_F(LiveDevice, AStickyErrorNamesTheEngineAndStays) {
  const Engine engine = first(small_conv());
  set("STICKY_LAUNCH", "2");
  const OnDevice tensors(device(), small_conv(), engine);
  const auto launch = [&] { device().launch(small_conv(), engine, tensors.buffers); };
  EXPECT_THAT(launch, ThrowsMessage<DeviceError>(HasSubstr(engine.name)));
  EXPECT_THROW(launch(), DeviceError);
  EXPECT_THROW(device().synchronize(), DeviceError);
  EXPECT_THROW(device().memory().reserve(256), DeviceError);
}

TEST_F(LiveDevice, RefusesBadBuffersBeforeTheyRuinTheContext) {
  const Engine engine = engine_with_workspace(small_conv());
  const OnDevice tensors(device(), small_conv(), engine);
  const auto expect_refused = [&](const Engine& given, Slot slot, void* pointer) {
    Buffers buffers = tensors.buffers;
    buffers[slot] = pointer;
    EXPECT_THROW(device().launch(small_conv(), given, buffers), Unsupported) << name_of(slot);
  };
  expect_refused(engine, Slot::w, nullptr);
  expect_refused(engine, Slot::workspace, nullptr);
  expect_refused(engine, Slot::x, static_cast<char*>(tensors.buffers[Slot::x]) + 4);
  expect_refused({engine.name, engine.workspace_bytes - 1}, Slot::reserve, nullptr);
  expect_refused({"fastest"}, Slot::reserve, nullptr);
  expect_right(small_conv(), engine);
}

TEST_F(LiveDevice, TheDoubleCatchesAWorkspaceThatIsTooSmall) {
  const Engine engine = engine_with_workspace(small_conv());
  const OnDevice tensors(device(), small_conv(), {engine.name, engine.workspace_bytes - 1});
  EXPECT_THROW(device().launch(small_conv(), engine, tensors.buffers), DeviceError);
  EXPECT_EQ(fake_cuda::counts().breaches, 1);
  fake_cuda::reset();
}

}  // namespace
}  // namespace oomlab::testing
