#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "repro/advice/advice.hpp"
#include "repro/logs/read_log.hpp"
#include "tests/repro/sample_logs.hpp"

namespace oomlab {
namespace {

using ::testing::AllOf;
using testing::bfc_stats;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::tensorflow_oom;

const std::string oom_of_64_mib = tensorflow_oom("16,64,128,128", "{{node c/Conv2D}}");

Cause cause_of(const std::string& text) {
  const Log log = parse_log(text, "log");
  return diagnose(*log.first_fatal(), log.context).cause;
}

std::string advice_on(const std::string& text) {
  const Log log = parse_log(text, "log");
  return fmt::format("{}",
                     fmt::join(advise(*log.first_fatal(), log.context, cause_of(text)), "\n"));
}

TEST(Causes, FollowTheArithmetic) {
  EXPECT_EQ(cause_of(oom_of_64_mib), Cause::unknown);
  EXPECT_EQ(cause_of(bfc_stats(63_MiB, 0) + oom_of_64_mib), Cause::oversized_tensor);
  EXPECT_EQ(cause_of(bfc_stats(1_GiB, 961_MiB) + oom_of_64_mib), Cause::exhausted);
  EXPECT_EQ(cause_of(bfc_stats(1_GiB, 960_MiB) + oom_of_64_mib), Cause::fragmentation);
  EXPECT_EQ(cause_of("totalMemory: 10.92GiB freeMemory: 1.30GiB\n" + bfc_stats(1_GiB, 961_MiB) +
                     oom_of_64_mib),
            Cause::other_process);
}

TEST(Causes, APoolThatCouldNotGrowIsNotFragmentation) {
  EXPECT_EQ(
      cause_of("Total bytes in pool: 1048576 memory_limit_: 1073741824 available bytes: 1072693248 "
               "curr_region_allocation_bytes_: 2097152\n" +
               bfc_stats(1_GiB, 1_MiB) + oom_of_64_mib),
      Cause::other_process);
}

TEST(Causes, TheLimitMayComeFromTheStartUpLine) {
  EXPECT_EQ(
      cause_of("Created device /job:localhost/replica:0/task:0/device:GPU:0 with 60 MB memory:\n" +
               oom_of_64_mib),
      Cause::oversized_tensor);
}

TEST(Advice, ASmallWeightGradientOnAFullCardIsTheLastStraw) {
  EXPECT_THAT(advice_on(bfc_stats(4_GiB, 4_GiB) +
                        tensorflow_oom("3,3,512,512", "{{node c/Conv2DBackpropFilter}}")),
              HasSubstr("lower the batch"));
}

TEST(Advice, ACopyToTheDeviceMayBeTheWholeDataSet) {
  EXPECT_THAT(advice_on("InternalError: Dst tensor is not initialized."), HasSubstr("generator"));
}

TEST(Advice, NamesASecondBatchSetting) {
  EXPECT_THAT(advice_on("step 9, batch_size=4\n" + oom_of_64_mib),
              AllOf(HasSubstr("batch 4"), HasSubstr("validation")));
}

TEST(Advice, BlamesTheBatchOnlyWhereItCanMatter) {
  EXPECT_THAT(advice_on(oom_of_64_mib), HasSubstr("Lower the batch from 16"));
  EXPECT_THAT(advice_on(tensorflow_oom("16,8,8,8", "{{node c/Conv2D}}")), Not(HasSubstr("batch")));
  EXPECT_THAT(advice_on(tensorflow_oom("90000,512", "{{node d/kernel/Adam/Initializer/zeros}}")),
              AllOf(HasSubstr("no batch size changes it"), Not(HasSubstr("Lower the batch"))));
  EXPECT_THAT(advice_on(tensorflow_oom("10000,32,28,28", "{{node Conv2D}}")),
              HasSubstr("whole data set"));
}

TEST(Advice, OffersNoAllocatorSettingForAFullCard) {
  EXPECT_THAT(advice_on(bfc_stats(1_GiB, 1000_MiB) + oom_of_64_mib),
              Not(HasSubstr("malloc_async")));
}

}  // namespace
}  // namespace oomlab
