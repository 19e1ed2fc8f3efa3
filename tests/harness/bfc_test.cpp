#include "harness/memory/bfc.hpp"

#include <gtest/gtest.h>

namespace oomlab {
namespace {

TEST(Bfc, SplitsOnlyIfHalfOr128MiBWouldBeWasted) {
  const auto granted = [](Bytes limit, Bytes request) {
    CountedMemory memory;
    return BfcAllocator(memory, limit, {}).allocate(request)->size;
  };
  EXPECT_EQ(granted(2_MiB, 1_MiB), 1_MiB);
  EXPECT_EQ(granted(2_MiB, 1_MiB + 1), 2_MiB);
  EXPECT_EQ(granted(1_GiB, 896_MiB), 896_MiB);
  EXPECT_EQ(granted(1_GiB, 896_MiB + 1), 1_GiB);
}

TEST(Bfc, GrowsByDoublingAndCollectsIdleRegions) {
  for (const bool collects : {false, true}) {
    CountedMemory memory;
    BfcAllocator bfc(memory, 20_MiB, {.allow_growth = true, .garbage_collection = collects});
    bfc.release(*bfc.allocate(1));
    EXPECT_EQ(bfc.reserved(), 2_MiB);
    bfc.release(*bfc.allocate(5_MiB));
    EXPECT_EQ(bfc.reserved(), 10_MiB);
    EXPECT_EQ(bfc.allocate(15_MiB).has_value(), collects);
  }
}

TEST(Bfc, BacksOffInFloatWhenTheDeviceRefuses) {
  CountedMemory memory(7'000'000'000);
  BfcAllocator bfc(memory, 7'730'940'928, {});
  ASSERT_TRUE(bfc.allocate(1));
  EXPECT_EQ(bfc.reserved(), 6'957'846'528);
  EXPECT_FALSE(bfc.allocate(7'000'000'000));
  EXPECT_EQ(bfc.refuser(), Refuser::device);
}

TEST(Bfc, ARestoredHeapPlacesAsTheOriginalWould) {
  CountedMemory memory;
  BfcAllocator bfc(memory, 8_KiB, {});
  const Heap heap{
      {{{{1_KiB, true, "x"}, {2_KiB, false}, {1_KiB, true}}}, {{{2_KiB, false}, {2_KiB, true}}}}};
  const auto used = bfc.restore(heap);
  ASSERT_EQ(used->size(), 3);
  EXPECT_FALSE(bfc.allocate(3_KiB));
  const Block tie = *bfc.allocate(2_KiB);
  EXPECT_EQ(std::pair(tie.region, tie.offset), std::pair(RegionId{0}, 1_KiB));
  bfc.release(tie);
  bfc.release(used->front().second);
  EXPECT_TRUE(bfc.allocate(3_KiB));
}

}  // namespace
}  // namespace oomlab
