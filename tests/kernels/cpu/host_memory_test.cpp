#include "kernels/cpu/host_memory.hpp"

#include <algorithm>

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernels/modules.hpp"

namespace oomlab {
namespace {

std::ptrdiff_t resident_pages(Address region, Bytes bytes) {
  std::vector<unsigned char> pages(bytes / ::getpagesize());
  EXPECT_EQ(::mincore(reinterpret_cast<void*>(region), bytes, pages.data()), 0);
  return std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
}

TEST(HostMemory, IsResidentOnceTouchedAndKeepsItsContents) {
  HostMemory memory(64_MiB);
  const Address region = memory.reserve(8_MiB).value();
  EXPECT_EQ(resident_pages(region, 8_MiB), 0);
  *reinterpret_cast<char*>(region) = 7;
  memory.touch(region + 256, 8_MiB - 256);
  EXPECT_EQ(resident_pages(region, 8_MiB), 8_MiB / ::getpagesize());
  EXPECT_EQ(*reinterpret_cast<char*>(region), 7);
  memory.release(region, 8_MiB);
}

TEST(HostMemory, RefusesBeyondItsCapacityUntilARegionComesBack) {
  HostMemory memory(1_MiB);
  const Address region = memory.reserve(1_MiB).value();
  EXPECT_FALSE(memory.reserve(1));
  memory.release(region, 1_MiB);
  memory.release(memory.reserve(1).value(), 1);
}

TEST(HostMemory, AnAddressSpaceLimitIsARefusal) {
  rlimit before{};
  ASSERT_EQ(::getrlimit(RLIMIT_AS, &before), 0);
  const rlimit tight{std::min<rlim_t>(before.rlim_cur, 64_GiB), before.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_AS, &tight), 0);
  EXPECT_FALSE(HostMemory(128_GiB).reserve(64_GiB));
  ASSERT_EQ(::setrlimit(RLIMIT_AS, &before), 0);
}

TEST(CpuDevice, StaysBelowTheMachinesMemory) {
  const std::unique_ptr<Device> device = cpu_module().open();
  const DeviceInfo& info = device->info();
  EXPECT_LT(info.usable_bytes, info.total_bytes);
  EXPECT_FALSE(device->memory().reserve(info.usable_bytes + 1));
  EXPECT_GE(std::stoi(info.facts.at("threads")), 1);
}

}  // namespace
}  // namespace oomlab
