#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

using ::testing::HasSubstr;

// The whole program, workers included, on the test double of the CUDA libraries.
class OnFakeCard : public Planned {
 protected:
  OnFakeCard() {
    environment =
        "OOMLAB_FAKE_MEMORY=2GiB LD_PRELOAD=" + shell_quote(built("liboomlab_fake_cuda.so"));
  }

  const std::string small = " --op conv2d --input 8x6x6 --filters 8 --kernel 3";
};

TEST_F(OnFakeCard, TheSelfTestPasses) {
  const Document document = json("selftest --quick");
  for (const Document& row : document["rows"]) {
    EXPECT_EQ(row["verdict"], row["group"] == "legacy" ? "skipped" : "passed") << row;
  }
  EXPECT_EQ(document["rows"].back()["group"], "plan");
}

TEST_F(OnFakeCard, AutoPicksTheCardAndReproducesOnIt) {
  const Document document = json("repro examples/conv-fragmented.log");
  EXPECT_EQ(document["device"], "cuda:0");
  EXPECT_EQ(document["basis"], "measured");
  EXPECT_EQ(document["fix"]["fits"], true);
}

TEST_F(OnFakeCard, BisectPlansAndThenConfirms) {
  const Document row = json("bisect --limit 100KiB --engine fit" + small)["rows"].at(0);
  EXPECT_EQ(row["basis"], "measured");
  EXPECT_EQ(row["plan_held"], true);
  EXPECT_LE(row["runs"], 4);
}

TEST_F(OnFakeCard, ClassicAlgorithmsAreListedAndCanBeNamed) {
  const Document rows = json("algos --api legacy --max-time 0.01" + small)["rows"];
  const auto gemm = std::ranges::find_if(
      rows, [](const Document& row) { return row["engine"] == "IMPLICIT_GEMM"; });
  ASSERT_NE(gemm, rows.end());
  EXPECT_EQ((*gemm)["checked"], true);
  EXPECT_EQ(json("sweep --profile --engine IMPLICIT_GEMM" + small)["rows"][0]["fits"], true);
}

TEST_F(OnFakeCard, AFailedWorkerIsARowAndTheNextPointGetsANewOne) {
  const std::string clean = environment;
  for (const auto& [fault, reason] :
       {std::pair{"STICKY", "llegal"}, {"KILL", "signal"}, {"HANG", "--timeout"}}) {
    // Opening a device is launch 1. The second point fails before any other.
    environment = fmt::format("{} OOMLAB_FAKE_{}_LAUNCH=2", clean, fault);
    const Document rows = json(
        "sweep --op transpose --input 4x4x4 --batch 1,9999 --limit 1KiB --timeout 3", 3)["rows"];
    EXPECT_EQ(rows.at(0)["status"], "error");
    EXPECT_THAT(rows.at(0)["reason"], HasSubstr(reason));
    EXPECT_EQ(rows.at(1)["status"], "out_of_memory");
  }
}

TEST_F(OnFakeCard, ABusyCardIsListedAndNeedsForce) {
  environment += " OOMLAB_FAKE_OTHER=computes";
  EXPECT_EQ(json("devices")["rows"][0]["processes"].at(0)["bytes"], 128_MiB);
  const Finished refused = run("sweep" + small);
  EXPECT_EQ(refused.status, 3);
  EXPECT_THAT(refused.err, HasSubstr("--force"));
  EXPECT_EQ(json("sweep --force" + small)["rows"][0]["checked"], true);
}

TEST_F(OnFakeCard, ACapturedProfileIsADevice) {
  ASSERT_EQ(run("devices --capture -o lab.toml").status, 0);
  environment = "";
  const Document row = json("sweep --device lab.toml --reserve 1.5GiB" + small)["rows"].at(0);
  EXPECT_EQ(row["device"], "lab");
  EXPECT_EQ(row["limit_bytes"], 512_MiB);
}

TEST_F(Planned, TheSelfTestPassesOnARealCard) {
  environment = "";
  if (json("devices")["rows"][0]["basis"] == "planned") GTEST_SKIP() << "no GPU in this machine";
  const Finished finished = run("selftest --quick --force");
  EXPECT_EQ(finished.status, 0) << finished.out;
}

}  // namespace
}  // namespace oomlab::testing
