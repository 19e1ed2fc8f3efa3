#pragma once

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "io/files.hpp"

namespace oomlab {

// While it lives, Ctrl-C and its like wait to be asked for, so that there is time to clean up.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  // Returns early if one of the signals comes.
  void wait(std::chrono::milliseconds most);
  // The signal's number, or 0.
  int caught() const { return caught_; }

 private:
  sigset_t held_{}, before_{};
  int caught_ = 0;
};

// A shell command in a session of its own. Whatever it starts ends with this object, even what has
// left the group, as torchrun's workers do: orphans become our children.
class ProcessGroup {
 public:
  ProcessGroup(std::string command, const Descriptor& output);
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup() { stop(); }  // NOLINT(bugprone-exception-escape): only std::bad_alloc

  // The leader's wait status, once it has ended.
  std::optional<int> status();
  // Asks all to end, kills them two seconds later, and waits, so that their memory is free again.
  void stop();
  // Of the largest process that has ended.
  Bytes resident_bytes() const { return resident_bytes_; }

 private:
  bool reap(pid_t child);

  std::vector<pid_t> strangers_;  // children from before, such as a shell's `>(tee log)`
  pid_t leader_ = 0;
  std::optional<int> status_;
  Bytes resident_bytes_ = 0;
};

}  // namespace oomlab
