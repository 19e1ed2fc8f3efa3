#include "jobs/process_group.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "jobs/spawn.hpp"

namespace oomlab {
namespace {

constexpr std::chrono::seconds time_to_end{2};

std::vector<pid_t> own_child_processes() {
  std::vector<pid_t> children;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const std::optional<std::int64_t> id = to_integer(entry.path().filename().string());
    std::string line;
    if (!id || !std::getline(std::ifstream(entry.path() / "stat"), line)) continue;
    std::istringstream after_name(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (after_name >> state >> parent && parent == ::getpid())
      children.push_back(static_cast<pid_t>(*id));
  }
  return children;
}

}  // namespace

ProcessGroup::ProcessGroup(const std::string& command, const Descriptor& output)
    : strangers_(own_child_processes()) {
  std::array<int, 2> ends{};
  // If a parent left SIGCHLD ignored, the kernel would throw exit statuses away.
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || std::signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
      ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw DeviceError("cannot start the command: {}", std::strerror(errno));
  }
  const Descriptor guard_input(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  const auto start_shell = [&](const std::string& script, const Descriptor& input) {
    return spawn(
        {"/bin/sh", "-c", script},
        {{input.get(), STDIN_FILENO}, {output.get(), STDOUT_FILENO}, {output.get(), STDERR_FILENO}},
        Session::its_own);
  };
  // The guard comes first, so that no command runs without one. stop() ends it like any child.
  start_shell(fmt::format("read group || exit; read _; kill -TERM -$group && sleep {} && kill "
                          "-KILL -$group 2>/dev/null",
                          time_to_end.count()),
              guard_input);
  leader_ = start_shell(command, open_input("/dev/null"));
  if (!lifeline_.write_all(fmt::format("{}\n", leader_))) {
    stop();
    throw DeviceError("cannot watch over the command: {}", std::strerror(errno));
  }
}

bool ProcessGroup::reap(pid_t child) {
  int status = 0;
  rusage usage{};
  if (::wait4(child, &status, WNOHANG, &usage) != child) return false;
  resident_bytes_ = std::max(resident_bytes_, static_cast<Bytes>(usage.ru_maxrss) * 1_KiB);
  if (child == leader_) status_ = status;
  return true;
}

std::optional<int> ProcessGroup::status() {
  if (!status_) reap(leader_);
  return status_;
}

void ProcessGroup::stop() {
  if (leader_ == 0) return;
  const auto patience = std::chrono::steady_clock::now() + time_to_end;
  std::vector<pid_t> asked;  // groups
  // Ending a child hands us its own children, so this goes on until a look finds none.
  for (bool found_any = true; found_any;) {
    found_any = false;
    const bool is_late = std::chrono::steady_clock::now() > patience;
    for (const pid_t child : own_child_processes()) {
      // What is in our own session, the command did not start.
      if (std::ranges::count(strangers_, child) != 0 || ::getsid(child) == ::getsid(0)) continue;
      const pid_t group = ::getpgid(child);
      if (group > 1 && (add_once(asked, group) || is_late))
        ::killpg(group, is_late ? SIGKILL : SIGTERM);
      // One that runs as another user, under sudo, is beyond us.
      if (reap(child) || ::kill(child, 0) == 0) found_any = true;
    }
    if (found_any) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  leader_ = 0;
}

}  // namespace oomlab
