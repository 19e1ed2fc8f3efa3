#include "harness/memory/trace_file.hpp"
#include "harness/memory/trace_replay.hpp"
#include "tests/support/matchers.hpp"

namespace oomlab {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using testing::is_refused_with;
using ::testing::IsEmpty;

Replay replay_caching(std::string_view settings, std::string_view rows, bool lists = false) {
  const std::string text =
      fmt::format("# allocator=caching {}\nevent,id,bytes,region,offset,allocated_bytes,stream\n{}",
                  settings, rows);
  return replay_trace(parse_trace(text, "t.csv"), {.lists_segments = lists});
}

constexpr std::string_view warm_start =
    "init_segment,,2097152,7,9000000,2097152\n"
    "init_segment,,2097152,3,5000000,2097152\n"
    "init_block,a,1000,7,1048576,1024\n"
    "init_block,b,1000,3,1048576,1024\n";

TEST(CachingTraces, RecordedAddressesBreakTies) {
  const Replay replay = replay_caching("", fmt::format("{}alloc,c,1048576\nfree,a\n", warm_start));
  EXPECT_THAT(trace_csv(replay.trace),
              EndsWith("alloc,c,1048576,3,0,1048576\nfree,a,1000,7,1048576,1024\n"));
}

TEST(CachingTraces, AStartThatDoesNotFitIsRequestedAfresh) {
  const Replay replay = replay_caching("limit_bytes=2097152", warm_start);
  EXPECT_EQ(replay.failures, 0);
  EXPECT_EQ(replay.reserved_bytes, 2_MiB);
  EXPECT_THAT(replay.differences, ElementsAre(5, 6));
}

TEST(CachingTraces, SegmentRowsThatDoNotComeTrueAreReported) {
  const Replay replay = replay_caching("",
                                       "segment_alloc,,2097152,4,4096,2097152\n"
                                       "alloc,0,1,4,0,\n"
                                       "segment_alloc,,2097152,5,8192,2097152\n"
                                       "alloc,1,1,,,\n"
                                       "segment_free,,2097152,4,4096,2097152\n");
  EXPECT_THAT(replay.differences, ElementsAre(5, 7));
}

TEST(CachingTraces, PagesAreRestoredAndUnmappedAsGiven) {
  const Replay replay = replay_caching("alloc_conf=expandable_segments:True,max_split_size_mb:99",
                                       "init_pages,,41943040,2,20971520,20971520\n"
                                       "init_block,0,2097152,2,20971520,2097152\n"
                                       "segment_unmap,,20971520,2,41943040,\n"
                                       "segment_map,,20971520,2,0,\n"
                                       "alloc,1,20971520,2,0,20971520\n");
  EXPECT_THAT(replay.differences, IsEmpty());
  EXPECT_EQ(replay.reserved_bytes, 40_MiB);
}

TEST(CachingTraces, ListedSegmentsReplayAsRecorded) {
  for (const char* conf : {"", "alloc_conf=expandable_segments:True"}) {
    const std::string listed =
        trace_csv(replay_caching(fmt::format("limit_bytes=70000000 {}", conf),
                                 "alloc,0,30000000\nalloc,1,5,,,,1\nfree,0\nalloc,2,50000000,,,,1\n"
                                 "alloc,3,50000000\nfree,1\nempty_cache\n",
                                 true)
                      .trace);
    const Replay again = replay_trace(parse_trace(listed, "t.csv"));
    EXPECT_EQ(trace_csv(again.trace), listed);
    EXPECT_EQ(again.failures, 1);
    EXPECT_EQ(again.compared, 11) << listed;
    EXPECT_THAT(again.differences, IsEmpty()) << listed;
  }
}

TEST(CachingTraces, AnImpossibleStartIsRefusedWithItsLine) {
  for (const char* row :
       {"init_block,c,512,7,1049088,512", "init_block,c,512,7,2097152,512",
        "init_block,c,512,9,0,512", "init_block,c,513,7,0,512", "init_segment,,2097152,7,9000000,",
        "init_pages,,2097152,7,0,2097152", "init_pages,,1000,8,0,2097152", "alloc,c,1,,,,1024"}) {
    EXPECT_THAT([&] { replay_caching("", std::string(warm_start) + row); },
                is_refused_with("t.csv:7:"))
        << row;
  }
  EXPECT_THAT([] { replay_caching("", fmt::format("alloc,0,1\n{}", warm_start)); },
              is_refused_with("come before all others"));
}

}  // namespace
}  // namespace oomlab
