#include "jobs/command_runner.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/wait.h>
#include <unistd.h>

#include "repro/logs/read_log.hpp"

namespace oomlab {
namespace {

// Follows a growing log. A progress bar's carriage return ends a line too.
class OkLineWatch {
 public:
  OkLineWatch(const std::string& path, const RE2* pattern)
      : log_(open_input(path)), pattern_(pattern) {}

  bool has_match(bool is_whole) {
    if (pattern_ == nullptr) return false;
    std::array<char, 64_KiB> block;
    // A program that writes faster than we read must not keep us from the clock.
    for (int blocks = 0; is_whole || blocks < 64; ++blocks) {
      const ssize_t count = ::read(log_.get(), block.data(), block.size());
      if (count <= 0) break;
      for (const char letter : std::string_view(block.data(), count)) {
        if (letter == '\n' || letter == '\r') {
          if (ends_matching_line()) return true;
        } else if (line_.size() < block.size()) {
          line_ += letter;
        }
      }
    }
    return is_whole && ends_matching_line();
  }

 private:
  bool ends_matching_line() {
    const std::string line = std::exchange(line_, {});
    return !line.empty() && RE2::PartialMatch(line, *pattern_);
  }

  Descriptor log_;
  const RE2* pattern_;
  std::string line_;
};

// What a runtime says last when the host refuses it memory. It has no figures to explain.
bool ends_in_host_refusal(const std::string& path) {
  const std::vector<std::string> lines = last_lines_of(path);
  const auto last_few = std::min<std::ptrdiff_t>(3, std::ssize(lines));
  return std::any_of(lines.end() - last_few, lines.end(), [](const std::string& line) {
    return line.starts_with("MemoryError") || contains(line, "std::bad_alloc") ||
           contains(line, "Cannot allocate memory");
  });
}

// Whether the trial's log has a fatal OOM, whose figures the trial then gets.
bool take_logged_oom(CommandTrial& trial) {
  const Log log = read_log(trial.log_path);
  const Incident* failure = log.first_fatal();
  if (failure == nullptr) return trial.is_host_failure = ends_in_host_refusal(trial.log_path);
  take_oom_figures(*failure, trial);
  return true;
}

void judge_exit_status(int status, CommandTrial& trial) {
  const bool has_oom = take_logged_oom(trial);
  trial.reason = WIFSIGNALED(status) ? fmt::format("signal {}", WTERMSIG(status))
                                     : fmt::format("exit status {}", WEXITSTATUS(status));
  // A shell reports its child's signal as 128 more.
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  if (status == 0) {
    trial.verdict = CommandVerdict::passed;
    if (has_oom) {
      trial.caveat =
          "A trial passed by exit status 0 though its log has an OOM. Does the program catch the "
          "error, or a pipe hide its status?";
    }
  } else if (has_oom) {
    trial.verdict = CommandVerdict::out_of_memory;
  } else if (signal == SIGKILL) {
    trial.verdict = CommandVerdict::out_of_memory;
    trial.is_host_failure = true;
    trial.reason = "killed";
    trial.caveat =
        "A trial got SIGKILL, which is assumed to be from the host's OOM killer. `dmesg` would "
        "confirm it.";
  } else {
    trial.verdict = CommandVerdict::error;
  }
}

void judge_survivor(const CommandRules& rules, CommandTrial& trial) {
  if (take_logged_oom(trial)) {
    // One rank's OOM often leaves the others waiting.
    trial.verdict = CommandVerdict::out_of_memory;
    trial.reason = "hung after an OOM";
  } else if (rules.ok_after) {
    trial.verdict = CommandVerdict::passed;
    trial.reason = "outlived --ok-after";
  } else {
    trial.verdict = CommandVerdict::inconclusive;
    trial.reason = "timed out";
  }
}

std::filesystem::path new_trial_folder(const std::filesystem::path& parent) {
  std::error_code problem;
  std::filesystem::create_directories(parent, problem);
  for (int number = 1; !problem || problem == std::errc::file_exists; ++number) {
    std::filesystem::path folder = parent / fmt::format("search-{}", number);
    if (std::filesystem::create_directory(folder, problem)) return folder;
  }
  throw InputError("cannot keep logs in {}: {}; see --logs", parent.string(), problem.message());
}

}  // namespace

void take_oom_figures(const Incident& failure, CommandTrial& trial) {
  const auto bytes = [](const std::optional<Figure>& figure) { return figure ? figure->value : 0; };
  trial.is_host_failure = failure.device == "cpu";
  trial.requested_bytes = bytes(failure.requested);
  trial.in_use_bytes = bytes(failure.in_use);
  trial.room_bytes = saturating_subtract(bytes(failure.limit), bytes(failure.other_use));
  if (failure.in_use && failure.device_free) {
    // The context and other processes have the rest of the card.
    const Bytes reachable = trial.in_use_bytes + bytes(failure.cached) + bytes(failure.device_free);
    trial.room_bytes = failure.limit ? std::min(trial.room_bytes, reachable) : reachable;
  }
}

std::string varied_by(std::string_view command) {
  const bool has_batch = contains(command, "{batch}");
  if (has_batch == contains(command, "{size}"))
    throw InputError("--command needs either {{batch}} or {{size}}, where the number goes");
  return has_batch ? "batch" : "size";
}

std::vector<std::string> last_lines_of(const std::string& path) {
  constexpr std::ptrdiff_t most_lines = 20;
  std::string text(8_KiB, '\0');
  std::ifstream log(path, std::ios::binary | std::ios::ate);
  log.seekg(std::max<std::streamoff>(0, std::streamoff(log.tellg()) - std::ssize(text)));
  log.read(text.data(), std::ssize(text));
  text.resize(log.gcount());
  std::vector<std::string> lines;
  for (std::string line : split(text, '\n')) {
    while (line.ends_with('\r')) line.pop_back();
    if (!trim(line).empty()) lines.push_back(line.substr(line.rfind('\r') + 1));
  }
  lines.erase(lines.begin(), lines.end() - std::min(most_lines, std::ssize(lines)));
  return lines;
}

CommandRunner::CommandRunner(CommandRules rules)
    : rules_(std::move(rules)), varied_(varied_by(rules_.command)) {
  if (rules_.ok_pattern) {
    if (rules_.ok_pattern->empty()) throw InputError("--ok-pattern is empty");
    ok_pattern_ = std::make_shared<RE2>(*rules_.ok_pattern, RE2::Quiet);
    if (!ok_pattern_->ok()) throw InputError("--ok-pattern: {}", ok_pattern_->error());
  }
  folder_ = new_trial_folder(rules_.logs);
  // Into a file, Python would hold its lines back, and lose them when it is ended.
  ::setenv("PYTHONUNBUFFERED", "1", 0);
}

CommandTrial CommandRunner::run(std::int64_t value) {
  CommandTrial trial{.value = value};
  trial.log_path = folder_ / fmt::format("{:02}-{}-{}.log", ++count_, varied_, value);
  const Descriptor log(
      ::open(trial.log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (log.get() < 0) throw InputError("cannot write {}: {}", trial.log_path, std::strerror(errno));
  std::string command = rules_.command;
  RE2::GlobalReplace(&command, R"(\{(batch|size)\})", std::to_string(value));

  OkLineWatch watch(trial.log_path, ok_pattern_.get());
  const auto start = std::chrono::steady_clock::now();
  ProcessGroup group(command, log);
  std::optional<int> status;
  bool has_ok_line = false;
  while (!status && !has_ok_line && signals_.caught() == 0 &&
         trial.seconds < rules_.ok_after.value_or(rules_.time_limit).count()) {
    signals_.wait(std::chrono::milliseconds(10));
    status = group.status();
    has_ok_line = watch.has_match(status.has_value());
    trial.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  group.stop();
  trial.resident_bytes = group.resident_bytes();

  if (signals_.caught() != 0) {
    trial.verdict = CommandVerdict::interrupted;
  } else if (has_ok_line) {
    trial.reason = "matched --ok-pattern";
  } else if (status) {
    judge_exit_status(*status, trial);
  } else {
    judge_survivor(rules_, trial);
  }
  return trial;
}

}  // namespace oomlab
