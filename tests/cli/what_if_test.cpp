#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

using ::testing::HasSubstr;

// A small tensor pins a large segment, and then a larger one is refused.
class WhatIfCommand : public Program {
 protected:
  WhatIfCommand() {
    write_file(folder / "pinned.csv",
               fmt::format("# allocator=caching\nevent,id,bytes,region,offset,allocated_bytes\n"
                           "alloc,a,{},,,\nfree,a,0,,,\nalloc,b,{},,,\noom,c,{},,,\n",
                           8_GiB, 12_MiB, 12_GiB));
  }
};

TEST_F(WhatIfCommand, TheNamedSettingCompletesInAPlainReplay) {
  const Document answer = json("replay pinned.csv --what-if --device t4");
  EXPECT_EQ(answer["target"]["fits_as_recorded"], false);
  EXPECT_EQ(answer["best"]["least_bytes"], answer["floor_bytes"]);
  const std::string line = answer["paste"][0];
  const std::string replay = "replay pinned.csv --limit " + answer["limit_bytes"].dump();
  EXPECT_EQ(json(replay)["failures"], 1);
  EXPECT_EQ(json(replay + " --alloc-conf " + line.substr(line.find('=') + 1))["failures"], 0);
}

TEST_F(WhatIfCommand, ASmallerCardIsNotSaidToFitByLeavingOutTheHeap) {
  write_file(folder / "late.csv",
             fmt::format("# allocator=caching\nevent,id,bytes,region,offset,allocated_bytes\n"
                         "init_segment,,{0},0,{0},{0}\ninit_block,a,{1},0,0,{1}\noom,b,{2},,,\n",
                         20_GiB, 12_MiB, 4_GiB));
  const Document card = json("replay late.csv --what-if --device t4", 1)["target"];
  EXPECT_EQ(card["undecided"], true);
  EXPECT_EQ(card["fits_as_recorded"], false);
}

TEST_F(WhatIfCommand, ALeakIsSaidToOutgrowAnyCard) {
  EXPECT_THAT(json("replay examples/leak.pickle --what-if --device t4")["verdict"],
              HasSubstr("grows by 48.00 MiB a step"));
  EXPECT_EQ(run("repro examples/leak.pickle").status, 2);
}

TEST_F(WhatIfCommand, ListsTheCardsAndSaysWhatMustGo) {
  const Document cards = json("replay pinned.csv --what-if --device rtx3080,t4,h200")["devices"];
  EXPECT_EQ(cards[0]["short_bytes"], 12_GiB + 12_MiB - cards[0]["usable_bytes"].get<Bytes>());
  EXPECT_EQ(cards[1]["fits"], true);
  EXPECT_EQ(cards[2]["fits_as_recorded"], true);
  const Finished page = run("replay pinned.csv --what-if --device all --limit 12GiB");
  EXPECT_THAT(page.out, HasSubstr("12.00 MiB must go"));
  for (const std::string& line : split(page.out, '\n')) EXPECT_LE(line.size(), 80) << line;
  EXPECT_EQ(run("replay pinned.csv --what-if --limit 12GiB").status, 1);
  EXPECT_EQ(run("replay pinned.csv --what-if --device cpu").status, 2);
  EXPECT_EQ(run("replay pinned.csv --what-if --allocator plain").status, 2);
}

}  // namespace
}  // namespace oomlab::testing
