#include "tests/kernels/cuda/fake_card.hpp"

namespace oomlab::testing {
namespace {

using CardPages = FakeCard;

TEST_F(CardPages, AreMappedAllOrNoneAndGoWithTheirRange) {
  set("MEMORY", "2GiB");
  const std::unique_ptr<Device> device = cuda_module().open_live(0, {});
  Memory& memory = device->memory();
  const Bytes free = memory.free_bytes();
  const Address start = memory.reserve_addresses(4000_MiB).value();
  ASSERT_TRUE(memory.map(start, 60_MiB, 20_MiB));
  EXPECT_FALSE(memory.map(start + 60_MiB, 3000_MiB, 20_MiB));
  EXPECT_EQ(memory.free_bytes(), free - 60_MiB);

  auto* const across_pages = reinterpret_cast<char*>(start + 20_MiB - 2);
  std::string text(4, ' ');
  device->copy_from_host(across_pages, "page", 4);
  device->copy_to_host(text.data(), across_pages, 4);
  EXPECT_EQ(text, "page");

  memory.unmap(start + 20_MiB, 20_MiB);
  EXPECT_EQ(memory.free_bytes(), free - 40_MiB);
  memory.release_addresses(start, 4000_MiB, 40_MiB);
  EXPECT_EQ(memory.free_bytes(), free);
}

}  // namespace
}  // namespace oomlab::testing
