#include "kernels/cpu/memory_budget.hpp"

#include <fstream>

#include <gtest/gtest.h>
#include <unistd.h>

#include "core/errors.hpp"

namespace oomlab {
namespace {

// A machine of 16 GiB with 12 available, as a folder.
class MemoryBudgetTest : public ::testing::Test {
 protected:
  MemoryBudgetTest() {
    put("proc/meminfo", "MemTotal:  16777216 kB\nMemFree:  1024 kB\nMemAvailable:  12582912 kB");
  }
  ~MemoryBudgetTest() override { std::filesystem::remove_all(root); }

  template <typename Content>
  void put(const std::string& path, const Content& content) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << content << '\n';
  }

  std::filesystem::path root =
      std::filesystem::temp_directory_path() / fmt::format("oomlab-budget-{}", ::getpid());
};

TEST_F(MemoryBudgetTest, WithoutCgroupsIsTheMachines) {
  const MemoryBudget budget = read_memory_budget(root);
  EXPECT_EQ(budget.total, 16_GiB);
  EXPECT_EQ(budget.available, 12_GiB);
}

TEST_F(MemoryBudgetTest, AnAncestorMayBeTheTightestInVersion2) {
  put("proc/self/cgroup", "0::/jobs/one/step");
  put("sys/fs/cgroup/jobs/one/step/memory.max", "max");
  put("sys/fs/cgroup/jobs/one/memory.max", 4_GiB);
  put("sys/fs/cgroup/jobs/one/memory.current", 1_GiB);
  put("sys/fs/cgroup/jobs/memory.max", 8_GiB);
  put("sys/fs/cgroup/jobs/memory.current", 7_GiB);
  put("sys/fs/cgroup/jobs/memory.stat", "active_file 5\ninactive_file 1073741824");
  EXPECT_EQ(read_memory_budget(root).total, 4_GiB);
  EXPECT_EQ(read_memory_budget(root).available, 2_GiB);

  put("sys/fs/cgroup/jobs/one/memory.high", 512_MiB);
  EXPECT_EQ(read_memory_budget(root).available, 0);
}

TEST_F(MemoryBudgetTest, AContainerOfVersion1SeesItsGroupAtTheMount) {
  put("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/a:b\n0::/");
  put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", 1_MiB);
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", 2_GiB);
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", 1_GiB);
  put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 536870912");
  EXPECT_EQ(read_memory_budget(root).available, 1536_MiB);

  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(read_memory_budget(root).available, 12_GiB);
}

TEST_F(MemoryBudgetTest, NeedsMeminfo) {
  put("proc/meminfo", "MemTotal: lots");
  EXPECT_THROW(read_memory_budget(root), DeviceError);
}

TEST(MemoryMargin, IsATenthButAtLeast256MiBAndAtMostHalf) {
  EXPECT_EQ((MemoryBudget{0, 10_GiB}.usable()), 9_GiB);
  EXPECT_EQ((MemoryBudget{0, 1_GiB}.usable()), 768_MiB);
  EXPECT_EQ((MemoryBudget{0, 100_MiB}.usable()), 50_MiB);
}

}  // namespace
}  // namespace oomlab
