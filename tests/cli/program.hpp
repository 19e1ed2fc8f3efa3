#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <sys/wait.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "tests/support/scratch_folder.hpp"

namespace oomlab::testing {

using Document = nlohmann::json;

struct Finished {
  int status;
  std::string out, err;
};

// Runs build/oomlab in a folder of its own, which has `examples`.
class Program : public ::testing::Test {
 protected:
  Program() {
    std::filesystem::create_directory_symlink(OOMLAB_SOURCE_DIR "/examples", folder / "examples");
  }

  static std::string built(const std::string& name) {
    return (own_executable().parent_path() / name).string();
  }
  static bool has_module(const std::string& name) {
    return std::filesystem::exists(built("liboomlab_" + name + ".so"));
  }

  Finished shell(const std::string& command) const {
    const std::string line =
        fmt::format("cd {} && ({}) >.out 2>.err", shell_quote(folder.path()), command);
    const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
    return {WEXITSTATUS(status), read_file(folder / ".out", 1_GiB),
            read_file(folder / ".err", 1_GiB)};
  }

  Finished run(const std::string& arguments) const {
    return shell(fmt::format("{} {} {}", environment, shell_quote(built("oomlab")), arguments));
  }

  Document json(const std::string& arguments, int status = 0) const {
    const Finished finished = run(arguments + " --format json");
    EXPECT_EQ(finished.status, status) << arguments << "\n" << finished.err;
    return Document::parse(finished.out);
  }

  ScratchFolder folder;
  std::string environment = "CUDA_VISIBLE_DEVICES=";
};

class Planned : public Program {
 protected:
  void SetUp() override {
    if (!has_module("cuda")) GTEST_SKIP() << "built without CUDA";
  }
};

class OnCpu : public Program {
 protected:
  void SetUp() override {
    if (!has_module("cpu")) GTEST_SKIP() << "built without oneDNN";
  }
};

}  // namespace oomlab::testing
