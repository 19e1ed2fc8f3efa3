#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

const std::string samples = shell_quote(OOMLAB_SOURCE_DIR "/tests/repro/logs/");

TEST_F(Program, CompressedLogsAreRead) {
  for (const std::string tool : {"gzip", "zstd"}) {
    ASSERT_EQ(shell(tool + " <examples/conv-fragmented.log >log.z").status, 0) << tool;
    EXPECT_EQ(json("explain - <log.z")["incidents"].at(0)["cause"], "fragmentation");
    EXPECT_EQ(shell("head -c 200 log.z >cut.z").status, 0);
    EXPECT_EQ(run("explain cut.z").status, 2);
  }
}

TEST_F(Program, ManyLogsEndWithASummary) {
  const std::string arguments = "explain examples/conv-fragmented.log " + samples +
                                "pytorch-new.log " + samples + "xla-convolution.log";
  EXPECT_EQ(json(arguments)["summary"], Document::parse(R"({"fragmentation": 2, "none": 1})"));
  EXPECT_THAT(run(arguments).out, ::testing::EndsWith("   2  fragmentation\n   1  no fatal OOM\n"));
}

TEST_F(Program, AnAnswerWithAHeapFitsOneScreen) {
  const std::vector<std::string> lines =
      split(run("explain examples/conv-fragmented.log").out, '\n');
  EXPECT_LE(lines.size(), 30);
  for (const std::string& line : lines) EXPECT_LE(line.size(), 80) << line;
}

TEST_F(Program, MarkdownLeavesOutHomeDirectories) {
  std::filesystem::create_directories(folder / "home/kim");
  std::filesystem::copy(folder / "examples/conv-no-figures.log", folder / "home/kim/run.log");
  EXPECT_THAT(run("explain --format markdown " + shell_quote(folder / "home/kim/run.log")).out,
              ::testing::AllOf(HasSubstr("~/run.log"), Not(HasSubstr("kim"))));
}

TEST_F(Program, ControlCharactersNeverReachTheTerminal) {
  folder.write("evil\x1b[2J.log",
               "OOM when allocating tensor with shape[2]\n[[{{node a\x1b]0;title\a\x9b"
               "b}}]]");
  EXPECT_EQ(run("explain evil*").out.find_first_of("\x1b\a\x9b"), std::string::npos);
}

TEST_F(Planned, ALogThatStatesAConvolutionIsACase) {
  const std::string log = samples + "xla-convolution.log --device l4";
  const Document row = json("algos " + log)["rows"].at(0);
  EXPECT_EQ(row["pass"], "backward_data");
  EXPECT_EQ(row["batch"], 16);
  EXPECT_GT(json("bisect --limit 64MiB " + log)["rows"][0]["max_batch"], 16);
  EXPECT_EQ(run("repro " + log).status, 1);
}

}  // namespace
}  // namespace oomlab::testing
