#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

class Replaying : public Program {
 protected:
  // The last request is for more than any machine has.
  Replaying() {
    shell(
        "printf 'event,id,bytes,region,offset,allocated_bytes,stream\\nalloc,0,62914560\\n"
        "alloc,1,100\\nfree,0\\nalloc,2,157286400,,,,1\\nalloc,3,70368744177664\\nempty_cache\\n'"
        " >t.csv");
  }

  void expect_as_planned(const std::string& device, const std::string& conf) const {
    const std::string command = "replay t.csv --segments --alloc-conf " + conf;
    const Document measured = json(command + " --device " + device);
    EXPECT_EQ(measured["basis"], "measured");
    EXPECT_EQ(measured["failures"], 1);
    EXPECT_EQ(measured["rows"], json(command + " --device t4")["rows"]);
  }
};

TEST_F(Replaying, AModelCapsTheReplay) {
  EXPECT_EQ(json("replay t.csv --allocator caching")["failures"], 0);
  const Document capped = json("replay t.csv --allocator caching --device t4");
  EXPECT_EQ(capped["failures"], 1);
  EXPECT_EQ(capped["basis"], "planned");
  EXPECT_EQ(run("replay t.csv --allocator bfc --alloc-conf max_split_size_mb:32").status, 2);
}

TEST_F(Replaying, TheCpuGivesSegmentsAndPages) {
  if (!has_module("cpu")) GTEST_SKIP() << "built without oneDNN";
  expect_as_planned("cpu", "expandable_segments:False");
  expect_as_planned("cpu", "expandable_segments:True");
}

TEST_F(Replaying, ACardGivesSegmentsAndPages) {
  if (!has_module("cuda")) GTEST_SKIP() << "built without CUDA";
  environment = "LD_PRELOAD=" + shell_quote(built("liboomlab_fake_cuda.so"));
  expect_as_planned("cuda:0", "expandable_segments:False");
  expect_as_planned("cuda:0", "expandable_segments:True");
}

}  // namespace
}  // namespace oomlab::testing
