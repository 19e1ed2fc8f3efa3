#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

using ::testing::HasSubstr;

TEST_F(Program, ExplainsALogFromStandardInput) {
  const Document document = json("explain - <examples/conv-fragmented.log");
  EXPECT_EQ(document["schema"], 1);
  const Document& incident = document["incidents"].at(0);
  EXPECT_EQ(incident["cause"], "fragmentation");
  EXPECT_EQ(incident["requested_bytes"], 256_MiB);
  EXPECT_FALSE(incident["advice"].empty());
}

TEST_F(Program, ALogWithoutAnOomIsANegativeAnswer) {
  folder.write("fine.log", "Epoch 1/2\n");
  EXPECT_TRUE(json("explain fine.log", 1)["incidents"].empty());
  EXPECT_EQ(run("repro fine.log").status, 1);
}

TEST_F(Program, BadUsageGivesStatusTwoAndOneMessage) {
  folder.write("bad.toml", "schema = 1\nbach = 3\n");
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"explian x", "did you mean 'explain'"},
           {"sweep conv1d --bacth 3", "did you mean '--batch'"},
           {"sweep bad.toml", "bad.toml:2: unknown key 'bach'; did you mean 'batch'?"},
           {"bisect conv1d --device h100", "did you mean 'h100-"},
           {"sweep conv1 --batch 1", "did you mean 'conv1d'"},
           {"sweep conv1d --kernel 999", "larger than the input"},
           {"sweep conv1d -o no/such/folder.json", "cannot write"},
           {"repro conv1d --batch 1,2", "one value"},
           {"explain missing.log", "cannot read missing.log"},
           {"sweep bad.toml -o ./bad.toml", "would overwrite"},
           {"bisect conv1d --device a100", "did you mean 'a100-"},
           {"algos", "give a log"}}) {
    const Finished finished = run(arguments);
    EXPECT_EQ(finished.status, 2) << arguments;
    EXPECT_THAT(finished.err, HasSubstr(message));
    EXPECT_EQ(finished.out, "");
  }
}

TEST_F(Program, EveryCommandsHelpHasExamples) {
  for (const std::string command :
       {"explain", "repro", "algos", "sweep", "bisect", "replay", "devices", "selftest"}) {
    EXPECT_THAT(run(command + " --help").out, HasSubstr("Examples:\n  oomlab " + command));
  }
}

TEST_F(Program, ReplaysATrace) {
  EXPECT_THAT(run("replay examples/fragmentation.csv --allocator bfc --format csv").out,
              HasSubstr("\noom,3,4194304,,,\n"));
  EXPECT_EQ(json("replay examples/fragmentation.csv --limit 16MiB")["failures"], 0);
}

TEST_F(Program, WithoutItsModulesItStillReadsLogsAndSaysWhatIsMissing) {
  std::filesystem::copy(built("oomlab"), folder / "oomlab");
  EXPECT_EQ(shell("./oomlab explain examples/conv-fragmented.log").status, 0);
  for (const auto& [device, part] : {std::pair{"t4", "cuDNN"}, {"cpu", "oneDNN"}}) {
    const Finished finished = shell(fmt::format("./oomlab sweep conv1d --device {}", device));
    EXPECT_EQ(finished.status, 3);
    EXPECT_THAT(finished.err, HasSubstr(part));
  }
}

TEST_F(Planned, ASavedCaseFailsAlikeWithoutItsLog) {
  for (const std::string log : {"conv-fragmented.log", "conv-no-figures.log"}) {
    const Document first = json("repro examples/" + log + " --save-case saved.toml");
    const Document again = json("repro saved.toml");
    EXPECT_EQ(first["basis"], "planned");
    EXPECT_EQ(first["fix"]["fits"], true);
    for (const char* key : {"reproduced", "evidence", "failed", "fix", "window", "assumed", "case"})
      EXPECT_EQ(first[key], again[key]) << key;
  }
}

TEST_F(Planned, BisectFindsTheGaps) {
  const Document document = json("bisect examples/conv.toml --device rtx4090");
  if (!contains(document["context"].dump(), "9.19."))
    GTEST_SKIP() << "these gaps are those of cuDNN 9.19";
  const Document& row = document["rows"].at(0);
  EXPECT_EQ(row["max_batch"], 40);
  EXPECT_EQ(row["safe_batch"], 17);
  EXPECT_EQ(row["gaps"], Document::parse("[[18, 31], [34, 38]]"));
  EXPECT_EQ(row["exact"], true);
}

TEST_F(Planned, BisectAgreesWithASweep) {
  const std::string what = " examples/conv-no-figures.log --device t4 --limit 300MiB";
  const Document best = json("bisect" + what + " --layout nchw,nhwc")["rows"].at(1);
  EXPECT_EQ(best["best_layout"], "nchw");
  const Document sweep = json("sweep" + what + " --batch 1:20");
  int largest = 0;
  for (const Document& row : sweep["rows"]) {
    EXPECT_TRUE(row["time_ms"].is_null());
    if (row["fits"] == true) largest = row["batch"];
  }
  EXPECT_EQ(best["max_batch"], largest);
}

TEST_F(Planned, ALogsMemoryGoesWhenADeviceIsNamed) {
  EXPECT_EQ(json("bisect batch-norm-transpose")["rows"][0]["max_batch"], 272);
  EXPECT_EQ(json("bisect batch-norm-transpose --device t4 --logged-memory")["rows"][0]["max_batch"],
            272);
  EXPECT_GT(json("bisect batch-norm-transpose --device t4")["rows"][0]["max_batch"], 3000);
}

TEST_F(Planned, AnUnsupportedTypeIsARowWithItsReason) {
  const Document row = json("algos conv1d --device t4 --dtype bf16")["rows"].at(0);
  EXPECT_EQ(row["status"], "unsupported");
  EXPECT_THAT(row["reason"], HasSubstr("bf16"));
}

TEST_F(Planned, NothingFittingIsANegativeAnswer) {
  const Finished finished = run("bisect examples/conv.toml --device t4 --limit 1MiB");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.out, HasSubstr("even batch 1 fails: conv2d/w"));
}

TEST_F(Planned, EveryFormatRendersAndTablesFit80Columns) {
  for (const std::string command : {"repro conv1d", "sweep examples/conv.toml --batch 17:19",
                                    "bisect examples/conv.toml --layout nchw,nhwc", "devices"}) {
    for (const std::string& line : split(run(command).out, '\n'))
      EXPECT_LE(line.size(), 80) << line;
    EXPECT_THAT(run(command + " --format markdown").out, HasSubstr("### "));
    EXPECT_EQ(run(command + " -o result.csv").out, "");
    EXPECT_THAT(read_file(folder / "result.csv", 1_MiB), ::testing::StartsWith("device,basis,"));
  }
}

TEST_F(OnCpu, AllFourOpsAreTimedAndChecked) {
  for (const std::string layer :
       {"conv2d --filters 16 --kernel 3", "batch_norm", "transpose", "dense --units 24"}) {
    const Document row =
        json("sweep --device cpu --max-time 0.02 --mode train --batch 4 --input 16x12x12 --op " +
             layer)["rows"]
            .at(0);
    EXPECT_EQ(row["basis"], "measured");
    EXPECT_EQ(row["checked"], true);
    EXPECT_GT(row["time_ms"], 0);
    EXPECT_DOUBLE_EQ(row["samples_per_s"].get<double>(), 4000 / row["time_ms"].get<double>());
  }
}

TEST_F(OnCpu, AHostFailureIsReproducedForReal) {
  const Document document = json("repro dense-weights-cpu");
  EXPECT_EQ(document["device"], "cpu");
  EXPECT_EQ(document["basis"], "measured");
  EXPECT_EQ(document["failed"]["bytes"], 216_MiB);
  EXPECT_TRUE(document["fix"]["batch"].is_null());
}

TEST_F(OnCpu, TheSelfTestPasses) {
  EXPECT_THAT(run("selftest --device cpu --quick").out, HasSubstr("cpu: passed"));
}

}  // namespace
}  // namespace oomlab::testing
