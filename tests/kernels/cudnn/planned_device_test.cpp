#include "kernels/cudnn/planned_device.hpp"

#include <future>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "kernels/cudnn/conv_graph.hpp"
#include "kernels/cudnn/description.hpp"
#include "kernels/cudnn/graph_engines.hpp"
#include "kernels/cudnn/libraries.hpp"
#include "tests/support/driver_stub.hpp"

namespace oomlab {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsSubsetOf;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

ConvOp square_conv(std::int64_t batch, std::int64_t channels, std::int64_t size,
                   std::int64_t filters, std::int64_t kernel, std::int64_t padding) {
  return {.input = {batch, channels, size, size},
          .filters = filters,
          .kernel = {kernel, kernel},
          .stride = {1, 1},
          .dilation = {1, 1},
          .pad_before = {padding, padding},
          .pad_after = {padding, padding}};
}

std::vector<ConvOp> varied_convs(int count) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same shapes in every run
  const auto pick = [&](const Shape& values) { return values[random() % values.size()]; };
  std::vector<ConvOp> ops;
  while (std::ssize(ops) < count) {
    const Shape sizes{pick({1, 3, 8, 31, 64, 700}), pick({3, 16, 64, 512}), pick({7, 28, 175}),
                      pick({8, 64, 1000}), pick({1, 3, 5})};
    ConvOp& op = ops.emplace_back(
        square_conv(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[4] / 2));
    op.pass = static_cast<Pass>(random() % 3);
    op.dtype = static_cast<DType>(random() % 2);
    op.layout = static_cast<Layout>(random() % 2);
    op.stride.assign(2, pick({1, 1, 2}));
    if (random() % 6 == 0) op.groups = op.filters = op.input[1];
  }
  return ops;
}

std::vector<std::string> summaries(const std::vector<Engine>& engines) {
  std::vector<std::string> lines;
  lines.reserve(engines.size());
  for (const Engine& engine : engines) {
    lines.push_back(fmt::format("{} {}", engine.name, engine.workspace_bytes));
  }
  return lines;
}

std::vector<Engine> planned(const std::string& model, const Op& op,
                            EngineScope scope = EngineScope::first) {
  return make_planned_device(find_gpu(model))->engines(op, scope);
}

class KnownRelease : public ::testing::Test {
 protected:
  void SetUp() override {
    if (load_cudnn().at("cudnn") != "9.19.0" || load_cudnn().at("cudnn_built_for_cuda") != "13") {
      GTEST_SKIP() << "these figures are those of cuDNN 9.19.0 for CUDA 13, and this is "
                   << load_cudnn().at("cudnn");
    }
  }
};

TEST_F(KnownRelease, GivesTheKnownWorkspaces) {
  const ConvOp op = square_conv(32, 16, 176, 16, 5, 0);
  const auto engine = [](const char* index, const char* bytes) {
    return ::testing::AllOf(StartsWith(index), ::testing::EndsWith(bytes));
  };
  EXPECT_THAT(summaries(planned("t4", op)).at(0), engine("eng34{", " 177536"));
  EXPECT_THAT(summaries(planned("a100-40gb", op)).at(0), engine("eng48{", " 124052496"));
  const std::vector<std::string> offered = summaries(planned("h100-sxm", op, EngineScope::offered));
  EXPECT_EQ(offered.at(0), "eng48{k2=15,k6=2,k13=1,k14=0,k22=0} 124052496");
  EXPECT_THAT(offered, Contains(engine("eng38{", " 63464464")));
  EXPECT_THAT(offered, Contains("eng28{} 0"));
  EXPECT_THAT(offered, ::testing::Not(Contains(StartsWith("eng2{"))));
  EXPECT_THAT(summaries(planned("h100-sxm", op, EngineScope::all)), Contains("eng2{} 1514700800"));
  EXPECT_TRUE(planned("h100-sxm", op).at(0).has(EngineNote::tensor_core));
}

TEST_F(KnownRelease, FittingIsNotMonotonicInTheBatch) {
  std::map<std::int64_t, Bytes> workspaces;
  Shape fitting;
  for (std::int64_t batch = 1; batch <= 64; ++batch) {
    const ConvOp op = square_conv(batch, 512, 14, 512, 3, 1);
    Bytes total = round_up(workspaces[batch] = planned("rtx4090", op).at(0).workspace_bytes);
    for (const Operand& operand : operands_of(op)) total += round_up(operand.bytes());
    if (total <= 64_MiB) fitting.push_back(batch);
  }
  EXPECT_EQ(workspaces[12], 38'995'615);
  EXPECT_EQ(workspaces[16], 15'859'728);
  EXPECT_EQ(workspaces[20], 49'875'055);
  EXPECT_EQ(workspaces[32], 22'282'256);
  EXPECT_EQ(fitting,
            (Shape{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 32, 33, 39, 40}));
}

TEST(PlannedDevice, EveryTypeThatACardHasWorksInEveryPassAndLayout) {
  for (const char* model : {"t4", "a100-40gb", "rtx4090", "h100-sxm", "b200", "rtx5090"}) {
    for (int variant = 0; variant < 4 * 3 * 2; ++variant) {
      ConvOp op = square_conv(8, 32, 14, 64, 3, 1);
      op.dtype = static_cast<DType>(variant % 4);
      op.pass = static_cast<Pass>(variant / 4 % 3);
      op.layout = static_cast<Layout>(variant / 12);
      if (op.dtype == DType::bf16 && std::string(model) == "t4") {
        EXPECT_THAT([&] { planned(model, op); }, ThrowsMessage<Unsupported>(HasSubstr("has 7.5")));
      } else if (!cudnn_can_plan_for(find_gpu(model).compute_capability)) {
        EXPECT_THAT([&] { planned(model, op); }, ThrowsMessage<Unsupported>(HasSubstr("9.11")));
      } else {
        EXPECT_EQ(planned(model, op).size(), 1) << model << " " << variant;
      }
    }
  }
}

TEST(PlannedDevice, EachScopeIsPartOfTheNext) {
  for (const char* model : {"t4", "rtx4090", "h100-sxm"}) {
    for (const ConvOp& op : varied_convs(20)) {
      const std::vector<std::string> offered = summaries(planned(model, op, EngineScope::offered));
      EXPECT_EQ(summaries(planned(model, op)), std::vector{offered.at(0)});
      const std::vector<Engine> fallback = planned(model, op, EngineScope::fallback);
      EXPECT_THAT(summaries(fallback), IsSubsetOf(offered));
      for (const Engine& engine : fallback) EXPECT_EQ(engine.rank, std::nullopt);

      const std::vector<Engine> all = planned(model, op, EngineScope::all);
      std::set<std::string> names;
      for (std::size_t place = 0; place < all.size(); ++place) {
        EXPECT_TRUE(names.insert(all[place].name).second);
        EXPECT_EQ(all[place].rank.value_or(0), place < offered.size() ? place + 1 : 0);
        if (place >= offered.size()) continue;
        EXPECT_EQ(all[place].name, split(offered[place], ' ').at(0));
        EXPECT_FALSE(all[place].has(EngineNote::down_convert_inputs));
      }
    }
  }
}

// The live device depends on this, since it makes each plan from a name.
TEST(PlannedDevice, AnEnginesNameRebuildsIt) {
  load_cudnn();
  const BackendDescriptor card = describe_to_cudnn(find_gpu("h100-sxm"));
  for (const ConvOp& op : varied_convs(20)) {
    const OpGraph graph = conv_graph(op, {.description = &card});
    for (const Engine& engine : planned("h100-sxm", op, EngineScope::all)) {
      EXPECT_EQ(graph.configure(EngineChoice::parse(engine.name)).workspace_bytes(),
                engine.workspace_bytes);
    }
  }
  for (const char* bad : {"", "eng", "eng1", "eng1{k}", "eng1{k3=1,k2=1}", "eng1{}x", "k"}) {
    EXPECT_THROW(EngineChoice::parse(bad), Unsupported) << bad;
  }
}

TEST(PlannedDevice, CardsThatShareACacheGetTheSameAnswersWithoutIt) {
  load_cudnn();
  std::map<std::string, std::vector<std::string>> answers;
  for (const GpuProfile& model : gpu_catalogue()) {
    if (!cudnn_can_plan_for(model.compute_capability)) continue;
    std::vector<GpuProfile> profiles{model};
    if (!answers.contains(answer_group(model))) {
      profiles.assign(4, model);
      profiles[1].sm_count = 14;
      profiles[2].l2_bytes = 1_MiB;
      profiles[2].total_bytes = 5_GiB;
      profiles[3].sm_clock_mhz = profiles[3].memory_clock_mhz = 900;
    }
    for (const GpuProfile& profile : profiles) {
      const BackendDescriptor card = describe_to_cudnn(profile);
      std::vector<std::string> lines;
      for (const ConvOp& op : varied_convs(20)) {
        std::ranges::copy(summaries(conv_engines(op, EngineScope::offered, {.description = &card})),
                          std::back_inserter(lines));
      }
      EXPECT_EQ(answers.try_emplace(answer_group(profile), lines).first->second, lines) << model.id;
    }
  }
}

TEST(PlannedDevice, TwoThreadsGetTheSameAnswers) {
  const auto ask = [](const char* model) {
    const auto device = make_planned_device(find_gpu(model));
    std::vector<std::string> lines;
    for (std::int64_t batch = 1; batch <= 200; ++batch) {
      const ConvOp op = square_conv(batch, 24, 20, 40, 3, 1);
      lines.push_back(summaries(device->engines(op, EngineScope::first)).at(0));
    }
    return lines;
  };
  auto other_thread = std::async(std::launch::async, ask, "a10");
  const std::vector<std::string> here = ask("a10");
  EXPECT_EQ(other_thread.get(), here);
}

TEST(PlannedDevice, ARefusalHasCudnnsReason) {
  for (const EngineScope scope : {EngineScope::first, EngineScope::fallback, EngineScope::all}) {
    EXPECT_THAT([&] { planned("t4", square_conv(4, 4, 2, 4, 5, 0), scope); },
                ThrowsMessage<Unsupported>(HasSubstr("CUDNN_STATUS_BAD_PARAM")));
  }
}

TEST(PlannedDevice, ListsEnginesCompiledAtRunTimeWhereADriverLibraryLoads) {
  const BatchNormOp op{BatchNormOp::Phase::training, DType::f32, Layout::nhwc, {300, 64, 140, 60}};
  EXPECT_TRUE(planned("h100-sxm", op, EngineScope::all).back().name.starts_with("eng"));
}

TEST(PlannedDevice, OtherOpsHaveOneEngineAndNoWorkspace) {
  const std::vector<std::pair<Op, bool>> ops{
      {BatchNormOp{BatchNormOp::Phase::training, DType::f32, Layout::nchw, {300, 64, 140, 60}},
       true},
      {DenseOp{}, true},
      {TransposeOp{DType::bf16, {2, 3}, {1, 0}}, false}};
  for (const auto& [op, assumed] : ops) {
    const std::vector<Engine> engines = planned("t4", op, EngineScope::offered);
    ASSERT_EQ(engines.size(), 1);
    EXPECT_EQ(engines[0].workspace_bytes + engines[0].reserve_bytes, 0);
    EXPECT_EQ(engines[0].rank, 1);
    EXPECT_EQ(engines[0].has(EngineNote::size_assumed), assumed);
  }
}

TEST(PlannedDevice, DescribesItselfAndRunsNothing) {
  GpuProfile profile = find_gpu("t4");
  profile.name = R"(a "quoted\ name)";
  const auto device = make_planned_device(profile);
  EXPECT_EQ(device->info().usable_bytes, profile.usable_bytes());
  EXPECT_EQ(device->info().caveat, "");
  EXPECT_THAT(device->info().facts.at("cudnn"), StartsWith("9."));
  EXPECT_EQ(device->memory().reserve(16_GiB), std::nullopt);
  EXPECT_THROW(device->launch(FillOp{}, {}, {}), DeviceError);
  EXPECT_THAT(make_planned_device(find_gpu("v100-16gb"))->info().caveat, HasSubstr("7.0"));
}

TEST(CudnnLibraries, AMissingOneIsNamed) {
  EXPECT_THAT([] { load_cudnn_part("absent"); },
              ThrowsMessage<DeviceError>(HasSubstr("libcudnn_absent.so.9")));
}

}  // namespace
}  // namespace oomlab
