#include <map>

#include <rapidcheck.h>

#include "harness/memory/trace.hpp"
#include "tests/support/matchers.hpp"

namespace oomlab {
namespace {

using testing::is_refused_with;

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

TEST(Bfc, BlocksNeverOverlapAndAllMemoryComesBack) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint16_t>& steps, bool grows, bool collects) {
    constexpr Bytes limit = 24_MiB;
    CountedMemory memory(limit);
    {
      BfcAllocator bfc(memory, limit, {grows, collects});
      std::map<Address, Block> live;
      Bytes total = 0;
      for (const std::uint16_t step : steps) {
        if (step % 3 == 0 && !live.empty()) {
          const auto victim = std::next(live.begin(), step % std::ssize(live));
          total -= victim->second.size;
          bfc.release(victim->second);
          live.erase(victim);
        } else if (const auto block = bfc.allocate(Bytes{step} * 97 + 1)) {
          RC_ASSERT(block->size > Bytes{step} * 97);
          RC_ASSERT(live.emplace(bfc.address_of(*block), *block).second);
          total += block->size;
        }
        RC_ASSERT(bfc.in_use() == total);
        Address end = 0;
        for (const auto& [address, block] : live)
          RC_ASSERT(std::exchange(end, address + block.size) <= address);
      }
      for (const auto& [address, block] : live) bfc.release(block);
      // Only if all neighbours have merged is the whole limit one piece again.
      if (!grows || collects) RC_ASSERT(bfc.allocate(limit).has_value());
    }
    RC_ASSERT(memory.reserve(limit).has_value());
  }));
}

constexpr std::string_view header = "event,id,bytes,region,offset,allocated_bytes\n";

std::string replayed(const std::string& text) {
  return trace_csv(replay_trace(parse_trace(text, "t.csv")).trace);
}

TEST(Traces, PlacementsAndFailuresAreFilledIn) {
  const std::string start = fmt::format("# limit_bytes=2048\n{}", header);
  const std::string expected =
      start + "alloc,0,300,0,0,512\noom,1,2000,,,\nfree,0,300,0,0,512\nalloc,2,2000,0,0,2048\n";
  EXPECT_EQ(replayed(start + "alloc,0,300,,,\nalloc,1,2000,,,\nfree,0,300,,,\nalloc,2,2000,,,\n"),
            expected);
  EXPECT_EQ(replayed("\xEF\xBB\xBF# limit_bytes=2048,,,,,\r\nEvent,ID,bytes\r\n\"alloc\", "
                     "0,300\r\n\r\nalloc,1,2000\r\n"
                     "free,0\r\nalloc,2,2000"),
            expected);
}

TEST(Traces, ARecordedPlacementThatDiffersIsReported) {
  const std::string text =
      fmt::format("# limit_bytes=2048\n{}alloc,0,1,0,0,256\nalloc,1,1,0,512,256\n", header);
  EXPECT_EQ(replay_trace(parse_trace(text, "t.csv")).differences, std::vector<std::size_t>{4});
}

TEST(Traces, BadRowsAreRefusedWithTheirLine) {
  for (const char* row :
       {"free,7,1,,,", "aloc,1,1,,,", "alloc,1,1E+9,,,", "alloc,=A1,1,,,", "alloc,1"}) {
    EXPECT_THAT([&] { replayed(std::string(header) + row); }, is_refused_with("t.csv:2:")) << row;
  }
  EXPECT_THAT([] { replayed("event;id;bytes\n"); }, is_refused_with("separated by commas"));
}

}  // namespace
}  // namespace oomlab
