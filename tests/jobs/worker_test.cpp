#include <atomic>

#include <gmock/gmock.h>

#include "jobs/child_process.hpp"
#include "jobs/devices.hpp"
#include "jobs/parallel.hpp"
#include "tests/support/matchers.hpp"

namespace oomlab {
namespace {

TEST(ChildProcess, TalksOverItsChannelAndReportsItsEnd) {
  ChildProcess child({"/bin/sh", "-c", "read line <&3; echo \"got $line\" >&3; exit 7"});
  ASSERT_TRUE(child.channel().send("this"));
  EXPECT_EQ(child.channel().receive(), "got this");
  EXPECT_EQ(child.channel().receive(), std::nullopt);
  EXPECT_EQ(child.stop(), "exit status 7");
  EXPECT_FALSE(child.channel().send("more"));
}

TEST(ChildProcess, ADeadlineEndsTheWait) {
  ChildProcess child({"/bin/sleep", "1000"});
  EXPECT_EQ(
      child.channel().receive(std::chrono::steady_clock::now() + std::chrono::milliseconds(5)),
      std::nullopt);
  EXPECT_THAT(child.stop(), ::testing::HasSubstr("signal 9"));
}

TEST(Parallel, RunsEveryJobOnceAndPassesOnAnError) {
  std::atomic<std::size_t> sum = 0;
  run_in_parallel(100, [&](std::size_t index) { sum += index; });
  EXPECT_EQ(sum, 4950);
  EXPECT_THROW(run_in_parallel(9, [](std::size_t) { throw InputError("no"); }), InputError);
}

TEST(DeviceLists, AreCheckedBeforeAnythingRuns) {
  EXPECT_THAT(parse_device_list("T4,cpu,cuda:1,t4"), ::testing::ElementsAre("t4", "cpu", "cuda:1"));
  EXPECT_EQ(parse_device_list("all").size(), gpu_catalogue().size());
  EXPECT_THAT([] { parse_device_list("rtx409"); },
              testing::is_refused_with("did you mean 'rtx4090'"));
  EXPECT_THAT([] { parse_device_list("cuda:x"); }, testing::is_refused_with("cuda:0"));
}

}  // namespace
}  // namespace oomlab
