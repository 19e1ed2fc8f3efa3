#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

using ::testing::HasSubstr;

class Snapshots : public Program {
 protected:
  // Each writes the file `made`, whose name says nothing of what it is.
  void make(const std::string& arguments) const {
    const Finished made = shell(
        fmt::format("python3 {} {} made",
                    shell_quote(OOMLAB_SOURCE_DIR "/tests/support/make_snapshot.py"), arguments));
    ASSERT_EQ(made.status, 0) << made.err;
  }
  void dump(const std::string& value) const {
    folder.write("dump.py", fmt::format("import pickle\nM = 1 << 20\n"
                                        "open('made', 'wb').write(pickle.dumps({}))",
                                        value));
    ASSERT_EQ(shell("python3 dump.py").status, 0);
  }
  Document memory(int status = 1) const {
    return json("explain made", status)["logs"][0]["snapshot"]["devices"][0];
  }
};

TEST_F(Snapshots, EveryProtocolGivesThePeakAndWhoHeldIt) {
  for (int protocol = 2; protocol <= 5; ++protocol) {
    make(fmt::format("loop --protocol {}", protocol));
    const Document device = memory();
    const Document& holders = device["live_at_peak"];
    EXPECT_EQ(holders[0]["file"], "model.py");
    EXPECT_EQ(holders[0]["line"], 31);
    EXPECT_EQ(holders[0]["bytes"], 256_MiB);
    EXPECT_EQ(holders[1]["line"], 46);
    EXPECT_EQ(holders[1]["blocks"], 8);
    // Activations, Adam's state, weights, one gradient, and a batch of under 9,000 bytes.
    EXPECT_EQ(device["peak_bytes"].get<Bytes>() / 16_KiB, (256 + 128 + 64 + 16) * 64);
    EXPECT_EQ(device["steps"], 20);
    EXPECT_EQ(device["leaks"], Document::array());
  }
}

TEST_F(Snapshots, ARingBufferThatBeginsLateLosesNoMemory) {
  make("loop");
  const Document whole = memory();
  make("loop --keep 200");
  const Document late = memory();
  EXPECT_GE(late["start_bytes"], 192_MiB);
  EXPECT_EQ(late["peak_bytes"].get<Bytes>() / 16_KiB, whole["peak_bytes"].get<Bytes>() / 16_KiB);
  EXPECT_EQ(late["end_bytes"], 192_MiB);
  EXPECT_EQ(late["leaks"], Document::array());
  make("loop --keep 0");
  EXPECT_EQ(memory()["peak_bytes"], 192_MiB);
  EXPECT_THAT(run("explain made").out, HasSubstr("no trace"));
}

TEST_F(Snapshots, ALeakIsFoundWithOrWithoutFrames) {
  make("loop --leak 4");
  Document leaks = memory()["leaks"];
  ASSERT_EQ(leaks.size(), 1);
  EXPECT_EQ(leaks[0]["line"], 44);
  EXPECT_EQ(leaks[0]["bytes_per_step"], 512);
  make("loop --leak 4194304 --no-frames --keep 400");
  leaks = memory()["leaks"];
  ASSERT_EQ(leaks.size(), 1);
  EXPECT_NEAR(leaks[0]["bytes_per_step"].get<double>(), 4_MiB, 4_KiB);
  const Document incident = json("explain examples/leak.pickle")["incidents"][0];
  EXPECT_EQ(incident["cause"], "exhausted");
  EXPECT_THAT(incident["advice"][0], HasSubstr("train.py:44 in main grows by 48.00 MiB a step"));
}

TEST_F(Snapshots, GrowthThatIsGivenBackIsNoLeak) {
  make("gather");
  EXPECT_EQ(memory()["leaks"], Document::array());
}

TEST_F(Snapshots, LayersAndRandomRequestsAreNoSteps) {
  make("loop --layers 40 --limit 2800");
  EXPECT_EQ(memory(0)["leaks"], nullptr);
  make("churn --steps 2000 --limit 100000");
  EXPECT_EQ(memory()["steps"], nullptr);
}

TEST_F(Snapshots, SizesThatRecurByChanceAreNoSteps) {
  make("loop --layers 2 --steps 13000");
  EXPECT_EQ(memory()["steps"], 13000);
}

TEST_F(Snapshots, AnOomEntryIsAnIncident) {
  make("fragmented");
  const Document document = json("explain made");
  const Document& incident = document["incidents"][0];
  EXPECT_EQ(incident["framework"], "pytorch");
  EXPECT_EQ(incident["device"], "gpu:0");
  EXPECT_EQ(incident["requested_bytes"], 700_MiB);
  EXPECT_EQ(incident["limit_bytes"], 1_GiB);
  EXPECT_EQ(incident["in_use_bytes"], 2_MiB);
  EXPECT_EQ(incident["largest_free_bytes"], 598_MiB);
  EXPECT_EQ(incident["code"], "train.py:12 in main");
  EXPECT_THAT(incident["advice"][0], HasSubstr("expandable_segments"));
  const Document& pin = document["logs"][0]["snapshot"]["devices"][0]["pins"][0];
  EXPECT_EQ(pin["line"], 11);
  EXPECT_EQ(pin["segment_bytes"], 600_MiB);
  EXPECT_EQ(json("explain made --device t4")["incidents"][0]["cause"], "other_process");
}

TEST_F(Snapshots, ComeThroughPipesAndCompression) {
  const Document plain = json("explain examples/leak.pickle")["incidents"][0]["advice"];
  shell("gzip <examples/leak.pickle >packed");
  EXPECT_EQ(json("explain packed")["incidents"][0]["advice"], plain);
  EXPECT_EQ(json("explain - <examples/leak.pickle")["incidents"][0]["advice"], plain);
  environment = "cat examples/leak.pickle |";
  EXPECT_EQ(json("explain -")["incidents"][0]["advice"], plain);
}

TEST_F(Snapshots, OldFilesAndOtherDevicesAreRead) {
  dump(R"([{"device": 3, "address": 64 * M, "total_size": 20 * M, "blocks": [
      {"size": 18 * M, "state": "inactive"},
      {"size": 2 * M, "state": "active_allocated", "history": [{"real_size": 2 * M - 1, "frames": [
          {"filename": "C:\\env\\Lib\\site-packages\\timm\\a.py", "line": 1, "name": "f"},
          {"filename": "<ipython-input-3>", "line": 7, "name": "<module>"}]}]}]}])");
  const Document device = memory();
  EXPECT_EQ(device["device"], "gpu:3");
  EXPECT_EQ(device["pins"][0]["line"], 7);
  EXPECT_EQ(device["pins"][0]["bytes"], 2_MiB);
}

TEST_F(Snapshots, AReplayLandsAsRecordedWhereverTheTraceBegins) {
  for (const char* flags : {"", "--keep 1500", "--keep 333", "--no-frames"}) {
    make(fmt::format("churn --steps 2000 {}", flags));
    const Document replay = json("replay made");
    EXPECT_EQ(replay["allocator"], "caching");
    EXPECT_GT(replay["compared"], 100) << flags;
    EXPECT_GT(replay["failures"], 0) << flags;
    EXPECT_EQ(replay["differing_lines"], Document::array()) << flags;
    EXPECT_EQ(replay["peak_bytes"], replay["snapshot"]["devices"][0]["peak_bytes"]) << flags;
    EXPECT_EQ(replay["reserved_bytes"], replay["snapshot"]["devices"][0]["reserved_bytes"]);
  }
}

TEST_F(Snapshots, OnlyTheProgramsOwnReleasesAreReplayed) {
  for (const char* flags : {"", "--no-frames"}) {
    make(fmt::format("retry {}", flags));
    const Document roomy = json("replay made --limit 4GiB");
    std::string events;
    for (const Document& row : roomy["rows"]) events += row["event"].get<std::string>() + " ";
    EXPECT_EQ(events,
              "segment_alloc alloc free segment_alloc alloc free empty_cache segment_alloc alloc ");
    EXPECT_EQ(roomy["reserved_bytes"], 1300_MiB);
    EXPECT_EQ(json("replay made")["reserved_bytes"], 700_MiB);
  }
  make("fragmented");
  EXPECT_EQ(json("replay made")["failures"], 1);
  EXPECT_EQ(json("replay made --alloc-conf expandable_segments:True")["failures"], 0);
}

TEST_F(Snapshots, ExpandableSegmentsAreUndoneAndReplayed) {
  dump(R"({"allocator_settings": {"expandable_segments": True, "max_split_size": -1},
    "segments": [{"device": 1, "address": 1000 * M, "total_size": 60 * M, "is_expandable": True,
      "segment_type": "large", "blocks": [{"size": 30 * M, "state": "active_pending_free"},
        {"size": 25 * M, "state": "active_allocated"}, {"size": 5 * M, "state": "inactive"}]}],
    "device_traces": [[], [{"action": a, "addr": at * M, "size": size * M} for a, at, size in [
      ("free_completed", 1030, 45), ("segment_unmap", 1040, 40), ("segment_map", 1040, 20),
      ("alloc", 1030, 25)]]]})");
  const Document replay = json("replay made");
  EXPECT_EQ(replay["alloc_conf"], "expandable_segments:True");
  EXPECT_EQ(replay["snapshot"]["replayed_device"], "gpu:1");
  EXPECT_EQ(replay["snapshot"]["devices"][0]["start_bytes"], 75_MiB);
  EXPECT_EQ(replay["reserved_bytes"], 80_MiB);
  EXPECT_EQ(replay["compared"], 4);
  EXPECT_EQ(replay["differing_lines"], Document::array());
}

TEST_F(Snapshots, BadFilesAreNamedAndLoseNoOtherResult) {
  dump(R"({"segments": [], "device_traces": [[{"action": "x"}] * 100000] * 100})");
  shell("head -c 5000 examples/leak.pickle >cut");
  const Finished finished = run("explain made cut absent examples/leak.pickle");
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("made: its shared values expand"));
  EXPECT_THAT(finished.err, HasSubstr("cut: the pickle is cut short"));
  EXPECT_THAT(finished.err, HasSubstr("cannot read absent"));
  EXPECT_THAT(finished.out, HasSubstr("Live at the peak"));
  dump(R"({"weights": [1.0]})");
  EXPECT_THAT(run("explain made").err, HasSubstr("not a memory snapshot"));
}

}  // namespace
}  // namespace oomlab::testing
