#include "harness/memory/trace_file.hpp"
#include "harness/memory/trace_replay.hpp"
#include "tests/support/matchers.hpp"

namespace oomlab {
namespace {

using testing::is_refused_with;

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
