#include <gmock/gmock.h>

#include "tests/kernels/cuda/live_fixture.hpp"

namespace oomlab::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Engine engine_with_workspace(Device& device, const Op& op) {
  for (const Engine& engine : device.engines(op, EngineScope::offered)) {
    if (engine.workspace_bytes > tensor_alignment) return engine;
  }
  throw Error("no engine has a workspace");
}

// "48" for "eng48{k2=2}".
std::string engine_number(const Engine& engine) {
  return engine.name.substr(3, engine.name.find('{') - 3);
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
  set("REFUSE_ENGINE", engine_number(engine));
  EXPECT_THAT(run, ThrowsMessage<Unsupported>(AllOf(HasSubstr(engine.name), HasSubstr("refuses"))));
  set("REFUSE_ENGINE", "");
  set("FAIL_ENGINE", engine_number(engine));
  EXPECT_THAT(run, ThrowsMessage<Unsupported>(AllOf(HasSubstr(engine.name), HasSubstr("fails"))));
  set("FAIL_ENGINE", "");
  run();
}

TEST_F(LiveDevice, AFailureOnAFullCardIsAnOom) {
  set("MEMORY", "1GiB");
  const Engine engine = first(small_conv());
  const Address hog = device().memory().reserve(760_MiB).value();
  set("FAIL_ENGINE", engine_number(engine));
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
  const Engine engine = engine_with_workspace(device(), small_conv());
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
  const Engine engine = engine_with_workspace(device(), small_conv());
  const OnDevice tensors(device(), small_conv(), {engine.name, engine.workspace_bytes - 1});
  EXPECT_THROW(device().launch(small_conv(), engine, tensors.buffers), DeviceError);
  EXPECT_EQ(fake_cuda::counts().breaches, 1);
  fake_cuda::reset();
}

}  // namespace
}  // namespace oomlab::testing
