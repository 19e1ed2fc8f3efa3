#include <random>

#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class LongRuns : public Planned {
 protected:
  Document saved(const std::string& name) const {
    return Document::parse(read_file(folder / name, 1_GiB));
  }
  bool exists(const std::string& name) const { return std::filesystem::exists(folder / name); }
  std::string program() const { return environment + " " + shell_quote(built("oomlab")); }

  // Writing past `blocks` of 512 bytes fails, as on a full disk, in the middle of a line.
  Finished run_on_small_disk(const std::string& arguments, int blocks) const {
    return shell(fmt::format("trap '' XFSZ; ulimit -f {}; {} {}", blocks, program(), arguments));
  }

  void use_fake_cards(const std::string& settings) {
    environment = settings + " LD_PRELOAD=" + shell_quote(built("liboomlab_fake_cuda.so"));
  }

  const std::string layer = " --op conv2d --input 8x6x6 --filters 8 --kernel 3";
  const std::string sweep = "sweep --batch 1:12 --layout nchw,nhwc --device t4,l4" + layer;
};

TEST_F(LongRuns, KillsAtRandomPointsChangeNoRow) {
  const std::string command = "sweep --batch 1:150 --layout nchw,nhwc --device t4" + layer;
  const Document whole = json(command)["rows"];
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  unsigned lines = 1;
  for (const char* signal : {"KILL", "INT", "KILL"}) {
    lines += 1 + random() % 10;
    // A shell's background job ignores SIGINT, so the watcher is the one in the background.
    const std::string watch = fmt::format(
        "(while kill -0 $$; do [ $(cat r.json.journal | wc -l) -ge {} ] && kill -{} $$ && exit; "
        "done) 2>/dev/null & exec env --default-signal=INT {} {} -o r.json --resume",
        lines, signal, program(), command);
    shell("sh -c " + shell_quote(watch));
  }
  EXPECT_THAT(run(command + " -o r.json --resume").err, HasSubstr("resuming with"));
  EXPECT_EQ(saved("r.json")["rows"], whole);
  EXPECT_FALSE(exists("r.json.journal"));
}

TEST_F(LongRuns, AFullDiskLosesNoFinishedRow) {
  for (const std::string& command :
       {sweep, "algos --batch 1,2 --device t4" + layer,
        "bisect --max-batch 8 --layout nchw,nhwc --dtype f32,f16 --device t4,l4" + layer}) {
    const Document whole = json(command)["rows"];
    const auto blocks = static_cast<int>(whole.dump().size() * 3 / 4 / 512);
    const Finished stopped = run_on_small_disk(command + " -o r.json", blocks);
    EXPECT_EQ(stopped.status, 2);
    EXPECT_THAT(stopped.err, HasSubstr("--resume"));
    const Finished resumed = run(command + " -o r.json --resume");
    EXPECT_THAT(resumed.err, ::testing::ContainsRegex("resuming with [1-9]")) << command;
    EXPECT_EQ(saved("r.json")["rows"], whole);
  }
}

TEST_F(LongRuns, ResumeRefusesAnotherRunAndKeepsItsRows) {
  folder.write("c.toml", read_file(folder / "examples/conv.toml", 1_MiB));
  const std::string command = "sweep c.toml --batch 1:12 -o r.json --resume --device ";
  run_on_small_disk(command + "t4", 12);
  const std::string journal = read_file(folder / "r.json.journal", 1_MiB);
  EXPECT_THAT(run(command + "l4").err, HasSubstr("differs in devices: 't4', not 'l4'"));
  EXPECT_THAT(run(command + "t4 --limit 1GiB").err, HasSubstr("differs in flags"));
  folder.write("c.toml", read_file(OOMLAB_SOURCE_DIR "/configs/cases/conv1d.toml", 1_MiB));
  const Finished refused = run(command + "t4");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("a different case"));
  EXPECT_EQ(run("sweep c.toml --device t4 -o r.json").status, 0);
  EXPECT_EQ(read_file(folder / "r.json.journal.old", 1_MiB), journal);
  EXPECT_THAT(run(command + "l4").err, HasSubstr("cannot resume: r.json"));
  EXPECT_EQ(run("sweep c.toml --resume").status, 2);
}

TEST_F(LongRuns, StartingAfreshKeepsEveryUnfinishedRun) {
  run_on_small_disk(sweep + " -o r.json", 24);
  const std::string first = read_file(folder / "r.json.journal", 1_MiB);
  for (int again = 0; again < 2; ++again) run_on_small_disk(sweep + " -o r.json", 24);
  EXPECT_EQ(read_file(folder / "r.json.journal.old", 1_MiB), first);
  EXPECT_TRUE(exists("r.json.journal.old2"));
}

TEST_F(LongRuns, ResumeLeavesAFinishedResultAlone) {
  run(sweep + " -o r.json");
  const std::string whole = read_file(folder / "r.json", 1_MiB);
  const Finished again = run(sweep + " -o r.json --resume");
  EXPECT_EQ(again.status, 0);
  EXPECT_THAT(again.err, HasSubstr("is whole"));
  EXPECT_EQ(read_file(folder / "r.json", 1_MiB), whole);
  run(sweep + " -o r.csv");
  const std::string table = read_file(folder / "r.csv", 1_MiB);
  EXPECT_EQ(run("sweep --device t4 -o r.csv --resume" + layer).status, 0);
  EXPECT_EQ(read_file(folder / "r.csv.old", 1_MiB), table);
  EXPECT_THAT(run("sweep conv1d --device t4 -o r.csv --resume").err, HasSubstr("without conv1d"));
}

TEST_F(LongRuns, ResumeKnowsACardByMoreThanItsNumber) {
  const std::string command =
      "sweep --batch 1:6 --max-time 0.01 --device cuda:0 -o r.json --resume" + layer;
  use_fake_cards("OOMLAB_FAKE_MEMORY=2GiB");
  run_on_small_disk(command, 10);
  use_fake_cards("OOMLAB_FAKE_MEMORY=3GiB");
  EXPECT_THAT(run(command).err, HasSubstr("a different device"));
  use_fake_cards("OOMLAB_FAKE_MEMORY=2GiB");
  EXPECT_EQ(run(command).status, 0);
  EXPECT_EQ(saved("r.json")["rows"].size(), 6);
  use_fake_cards("OOMLAB_FAKE_MEMORY=3GiB");
  EXPECT_THAT(run(command).err, HasSubstr("a different device"));
}

TEST_F(LongRuns, EachCardHasAProcessAtTheSameTime) {
  const std::string command = "sweep --batch 1,2 --profile --device cuda:1,cuda:0" + layer;
  use_fake_cards("OOMLAB_FAKE_CARDS=2");
  const Document rows = json(command)["rows"];
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[1]["device"], "cuda:1");
  EXPECT_EQ(rows[2]["device"], "cuda:0");
  // No card ever ends its first launch, so taking them in turn would never start a second worker.
  use_fake_cards("OOMLAB_FAKE_CARDS=2 OOMLAB_FAKE_HANG_LAUNCH=1");
  const Finished watched =
      shell(fmt::format("{} {} & for try in $(seq 300); do "
                        "workers=$(grep -ls \"^PPid:.$!\\$\" /proc/[0-9]*/status | wc -l); "
                        "[ $workers = 2 ] && break; sleep 0.1; done; kill -9 $!; echo $workers",
                        program(), command));
  EXPECT_EQ(watched.out, "2\n");
}

TEST_F(LongRuns, MergedShardsAreTheUnshardedRun) {
  for (const std::string& command :
       {std::string("sweep emotion-cnn --batch 1,4096,8192 --limit 256MiB --device t4"),
        "algos --batch 1,2 --device t4" + layer,
        "bisect --limit 50KiB --layout nchw,nhwc --dtype f32,f16 --device t4" + layer}) {
    for (const int shard : {1, 2, 3})
      EXPECT_EQ(run(fmt::format("{0} --shard {1}/3 -o {1}.json", command, shard)).status, 0);
    EXPECT_EQ(json("merge 3.json 1.json 2.json")["rows"], json(command)["rows"]) << command;
  }
}

TEST_F(LongRuns, MergeFindsTheKneeAcrossShards) {
  use_fake_cards("");
  for (const int shard : {1, 2})
    run(fmt::format("sweep --batch 1,2 --max-time 0.01{0} --shard {1}/2 -o {1}.json", layer,
                    shard));
  EXPECT_TRUE(saved("1.json")["rows"][0]["knee_batch"].is_null());
  EXPECT_TRUE(json("merge 1.json 2.json")["rows"][0]["knee_batch"].is_number());
}

TEST_F(LongRuns, MergeNamesWhatIsMissingRepeatedOrForeign) {
  run(sweep + " --shard 2/5 -o a.json");
  run(sweep + " --shard 1/5 --limit 1GiB -o other.json");
  std::filesystem::copy_file(folder / "a.json", folder / "b.json");
  const Finished merged = run("merge a.json b.json");
  EXPECT_EQ(merged.status, 2);
  EXPECT_THAT(merged.err, AllOf(HasSubstr("shard 2 is duplicated, in a.json and b.json"),
                                HasSubstr("missing: 1,3-5")));
  EXPECT_THAT(run("merge a.json other.json").err, HasSubstr("differs in flags"));
  EXPECT_THAT(run(sweep + " --shard 0/2").err, HasSubstr("is not I/N"));
  EXPECT_THAT(run(sweep + " --shard 1/2 -o a.csv").err, HasSubstr("JSON"));
}

TEST_F(LongRuns, ADryRunPrintsAnArrayForEachTypeAndWritesNothing) {
  const std::string submit = "submit --dry-run --folder runs --shards 4 --sbatch=--time=30 ";
  EXPECT_THAT(run(submit + "--gpu a100,h100 -- algos deepbench").out,
              AllOf(HasSubstr("--gres=gpu:a100:1"), HasSubstr("--gres=gpu:h100:1"),
                    HasSubstr("--array=1-4"), HasSubstr("#SBATCH --time=30\n"),
                    HasSubstr("algos deepbench --device cuda:0")));
  EXPECT_FALSE(exists("runs"));
  for (const char* slip : {"explain a.log", "sweep absent.toml", "sweep -", "sweep unet --bach 2",
                           "sweep unet -o a.json"}) {
    EXPECT_EQ(run(submit + "-- " + slip).status, 2) << slip;
  }
}

class OnOneNodeSlurm : public LongRuns {
 protected:
  void SetUp() override {
    if (!has_module("cuda") || !has_module("cpu")) GTEST_SKIP() << "built without CUDA or oneDNN";
    const Finished started = cluster("start");
    if (started.status != 0) GTEST_SKIP() << "Slurm cannot start here: " << started.err;
    environment += " SLURM_CONF=" + shell_quote(folder / "slurm/slurm.conf");
  }
  void TearDown() override { EXPECT_EQ(cluster("stop").status, 0); }

  Finished cluster(const std::string& action) const {
    return shell(fmt::format("{} {} {}",
                             shell_quote(OOMLAB_SOURCE_DIR "/tests/support/one-node-slurm"), action,
                             shell_quote(folder / "slurm")));
  }
  void wait_for_queue() const {
    const std::string wait = "while [ -n \"$(squeue --noheader)\" ]; do sleep 0.2; done";
    ASSERT_EQ(shell(fmt::format("{} timeout 100 sh -c {}", environment, shell_quote(wait))).status,
              0);
  }
};

TEST_F(OnOneNodeSlurm, AFailedTaskIsSentAgainAndTheShardsMerge) {
  const std::string name = "it's a \"case\" $HOME.toml";
  const std::string runs = "Ann's \"runs\" `x`";
  folder.write(name, read_file(folder / "examples/conv.toml", 1_MiB));
  const std::string command = "sweep " + shell_quote(name) + " --batch 1 --profile --device cpu,t4";
  const std::string submit = "submit --gpu red,blue --shards 2 --folder " + shell_quote(runs);
  // A folder in the place of its result makes one task fail.
  const std::string obstacle = folder / (runs + "/blue/shard-2.json");
  std::filesystem::create_directories(obstacle);
  const Finished sent = run(submit + " -- " + command);
  ASSERT_EQ(sent.status, 0) << sent.err;
  wait_for_queue();
  EXPECT_THAT(read_file(folder / (runs + "/blue/shard-2.log"), 1_MiB), HasSubstr("cannot write"));
  EXPECT_THAT(run("merge " + shell_quote(runs + "/blue")).err, HasSubstr("missing: 2"));
  EXPECT_THAT(run(submit + " -- " + command).err, HasSubstr("--resume"));
  EXPECT_THAT(run(submit + " --resume -- sweep unet").err, HasSubstr("a different run"));

  std::filesystem::remove(obstacle);
  EXPECT_THAT(run(submit + " --sbatch=--hold --resume -- " + command).out,
              AllOf(HasSubstr("Every shard is whole"), HasSubstr("runs shards 2 of 2")));
  EXPECT_THAT(run(submit + " --resume -- " + command).out, HasSubstr("still in the queue"));
  shell(fmt::format("{0} scontrol release $({0} squeue --noheader --format=%F)", environment));
  wait_for_queue();
  const Document whole = json(command)["rows"];
  for (const char* type : {"/red", "/blue"}) {
    const Document rows = json("merge " + shell_quote(runs + type))["rows"];
    ASSERT_EQ(rows.size(), 2);
    EXPECT_EQ(rows[0]["basis"], "measured");
    EXPECT_EQ(rows[0]["command"], whole[0]["command"]);
    EXPECT_EQ(rows[1], whole[1]);
  }
}

}  // namespace
}  // namespace oomlab::testing
