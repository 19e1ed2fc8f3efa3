#include <algorithm>
#include <numeric>

#include <gtest/gtest.h>

#include "kernels/cpu/host_stopwatch.hpp"
#include "kernels/modules.hpp"

namespace oomlab {
namespace {

TEST(HostStopwatch, FlushesTwiceTheCachesWithinBounds) {
  EXPECT_EQ(flush_size(32_MiB, 2_MiB, 16), 128_MiB);
  EXPECT_EQ(flush_size(0, 0, 1), 64_MiB);
  EXPECT_EQ(flush_size(1152_MiB, 1_MiB, 96), 512_MiB);
}

TEST(HostStopwatch, RunsTheWorkAsOftenAsAskedWithOrWithoutRoom) {
  for (const Bytes room : {1_MiB, 512_MiB}) {
    HostStopwatch stopwatch(room);
    EXPECT_EQ(stopwatch.flushes(), room == 512_MiB);
    int runs = 0;
    EXPECT_FALSE(stopwatch.cold([&] { ++runs; }).throttled);
    EXPECT_EQ(runs, 1);
    stopwatch.hot([&] { ++runs; }, 7);
    EXPECT_EQ(runs, 8);
  }
}

TEST(CpuDevice, TheFlushBufferIsResidentButOutsideTheLimit) {
  const std::unique_ptr<Device> device = cpu_module().open();
  const Bytes before = device->process_bytes();
  std::unique_ptr<Stopwatch> stopwatch = device->stopwatch();
  const Bytes during = device->process_bytes();
  EXPECT_GT(during, before + 48_MiB);

  const Bytes everything = device->info().usable_bytes;
  const Address region = device->memory().reserve(everything).value_or(0);
  ASSERT_NE(region, 0U);
  device->memory().release(region, everything);

  stopwatch.reset();
  EXPECT_LT(device->process_bytes() + 48_MiB, during);
}

TEST(CpuDevice, CopiesExactlyTheBytesAskedFor) {
  const std::unique_ptr<Device> device = cpu_module().open();
  for (const std::ptrdiff_t bytes : {0, 1, 512, 100'003}) {
    std::vector<std::uint8_t> from(bytes + 1);
    std::iota(from.begin(), from.end(), std::uint8_t{1});
    std::vector<std::uint8_t> to(bytes + 1);
    device->copy(to.data(), from.data(), bytes);
    from.back() = 0;
    EXPECT_EQ(to, from);
  }
}

}  // namespace
}  // namespace oomlab
