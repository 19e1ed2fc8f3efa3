#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

const std::string quick_dense = " --op dense --input 64 --units 32 --device cpu --max-time 0.02";

TEST_F(OnCpu, ATimedRowHasItsStatisticsAndBothCountsOfMemory) {
  const Document document = json("sweep --batch 16" + quick_dense);
  const Document& row = document["rows"].at(0);
  EXPECT_LE(row["q1_ms"], row["time_ms"]);
  EXPECT_GE(row["q3_ms"], row["time_ms"]);
  EXPECT_GE(row["samples"], 3);
  EXPECT_DOUBLE_EQ(row["tflops"].get<double>(),
                   2.0 * 16 * 64 * 32 / row["time_ms"].get<double>() / 1e9);
  EXPECT_GT(row["ceiling_share"], 0);
  EXPECT_EQ(row["process_bytes"].get<Bytes>() - row["overhead_bytes"].get<Bytes>(),
            row["peak_bytes"]);
  EXPECT_GT(document["context"]["devices"]["cpu"]["copy_gb_per_s"], 0);
}

TEST_F(OnCpu, ProfilingTimesNothing) {
  const Document row = json("sweep --profile" + quick_dense)["rows"].at(0);
  EXPECT_EQ(row["basis"], "measured");
  EXPECT_TRUE(row["time_ms"].is_null());
}

TEST_F(OnCpu, GoogleBenchmarksCompareToolReadsTwoOfOurFiles) {
  const std::string tool = "/usr/share/benchmark/compare.py";
  if (!std::filesystem::exists(tool)) GTEST_SKIP() << "libbenchmark-tools is not installed";
  for (const std::string name : {"old", "new"}) {
    ASSERT_EQ(run(fmt::format("sweep --batch 1,2 --format gbench -o {}.json{}", name, quick_dense))
                  .status,
              0);
  }
  const Finished finished =
      shell("/usr/bin/python3 " + tool + " --no-color benchmarks old.json new.json");
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, ::testing::HasSubstr("dense/nchw/f32/infer/batch:2 "));
}

TEST_F(Planned, EachRowsCommandMakesThatRowAgain) {
  folder.write("it's a case.toml", read_file(folder / "examples/conv.toml", 1_MiB));
  for (const std::string command :
       {R"(algos "it's a case.toml" --mode train --no-tf32 --device t4,l4)",
        "sweep founding --batch 1,300 --device t4",
        "bisect examples/conv.toml --layout nchw,nhwc --held 1MiB", "sweep batch-norm-transpose"}) {
    const Document rows = json(command)["rows"];
    const Document& row =
        rows.at(std::min<std::size_t>(rows.size() - 1, command.starts_with("algos") ? 9999 : 3));
    const Document again =
        json(row["command"].get<std::string>().substr(std::string("oomlab").size()))["rows"];
    ASSERT_EQ(again.size(), 1) << row["command"];
    for (const char* key : {"device", "case", "batch", "layout", "engine", "workspace_bytes",
                            "fits", "limit_bytes", "max_batch"}) {
      EXPECT_EQ(again[0].value(key, Document()), row.value(key, Document()))
          << key << row["command"];
    }
  }
}

TEST_F(Planned, ASuiteGoesOnAfterAFailingPoint) {
  folder.write("suite.toml",
               "schema = 1\ncases = [\"conv1d\", \"examples/conv.toml\"]\n[axes]\ndtype = "
               "[\"bf16\", \"f32\"]\nbatch = [18]\n");
  std::vector<std::string> statuses;
  const Document document = json("sweep suite.toml --device t4 --limit 20MiB");
  for (const Document& row : document["rows"]) statuses.push_back(row["status"]);
  EXPECT_THAT(statuses,
              ::testing::ElementsAre("unsupported", "fits", "unsupported", "out_of_memory"));
  EXPECT_EQ(json("sweep suite.toml --device t4 --case conv --dtype f32")["rows"].size(), 1);
}

TEST_F(Planned, TheBuiltInSuitesRun) {
  EXPECT_EQ(json("sweep deepbench --device t4")["rows"].size(), 270);
  EXPECT_EQ(json("algos founding --device t4")["rows"].back()["case"], "dense-weights-cpu");
  EXPECT_EQ(json("repro founding --device t4")["rows"].size(), 5);
}

TEST_F(Planned, TheEngineTableIsShortAndEndsWithAdvice) {
  const std::string command = "algos keras-conv2d --device h100-sxm";
  const std::vector<std::string> lines = split(trim(run(command).out), '\n');
  EXPECT_LT(lines.size(), json(command)["rows"].size());
  EXPECT_THAT(lines.back(), ::testing::HasSubstr("TF_CUDNN_WORKSPACE_LIMIT_IN_MB="));
  for (const std::string& line : lines) EXPECT_LE(line.size(), 80) << line;
  EXPECT_EQ(run(command + " --format gbench").status, 2);
}

}  // namespace
}  // namespace oomlab::testing
