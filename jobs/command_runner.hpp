#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "harness/search/command_search.hpp"
#include "jobs/held_signals.hpp"

namespace re2 {
class RE2;
}

namespace oomlab {

struct CommandRules {
  std::string command;  // for /bin/sh, with {batch} or {size}
  std::optional<std::string> ok_pattern;
  std::optional<std::chrono::duration<double>> ok_after;
  std::chrono::duration<double> time_limit{300};  // unless ok_after is set
  std::filesystem::path logs = "oomlab-trials";
};

// "batch" or "size". Throws InputError unless the command has just one of the two.
std::string varied_by(std::string_view command);

// Runs a user's program and judges how it ended.
class CommandRunner {
 public:
  // Makes a new folder under `rules.logs`.
  explicit CommandRunner(CommandRules rules);

  CommandTrial run(std::int64_t value);

  const std::filesystem::path& folder() const { return folder_; }
  int interrupted_by() const { return signals_.caught(); }

 private:
  CommandRules rules_;
  std::string varied_;
  std::shared_ptr<const re2::RE2> ok_pattern_;
  std::filesystem::path folder_;
  int count_ = 0;
  HeldSignals signals_;
};

}  // namespace oomlab
