#include "jobs/process_group.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"

namespace oomlab {
namespace {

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

HeldSignals::HeldSignals() {
  ::sigemptyset(&held_);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    // What nohup ignores stays ignored.
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      ::sigaddset(&held_, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &held_, &before_);
}

HeldSignals::~HeldSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void HeldSignals::wait(std::chrono::milliseconds most) {
  const timespec span{most.count() / 1000, most.count() % 1000 * 1'000'000};
  if (const int number = ::sigtimedwait(&held_, nullptr, &span); number > 0) caught_ = number;
}

ProcessGroup::ProcessGroup(std::string command, const Descriptor& output)
    : strangers_(own_child_processes()) {
  const auto check = [](int cause) {
    if (cause != 0) throw DeviceError("cannot start the command: {}", std::strerror(cause));
  };
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 ? 0 : errno);
  // If a parent left it ignored, the kernel would throw exit statuses away.
  check(std::signal(SIGCHLD, SIG_DFL) == SIG_ERR ? errno : 0);

  posix_spawn_file_actions_t actions;
  check(::posix_spawn_file_actions_init(&actions));
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)>
      owned_actions(&actions, ::posix_spawn_file_actions_destroy);
  check(::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO));
  check(::posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO));
  check(::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0));

  posix_spawnattr_t attributes;
  check(::posix_spawnattr_init(&attributes));
  const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> owned_attributes(
      &attributes, ::posix_spawnattr_destroy);
  sigset_t none;
  ::sigemptyset(&none);
  check(::posix_spawnattr_setsigmask(&attributes, &none));
  check(::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK));

  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> argv{shell.data(), flag.data(), command.data(), nullptr};
  check(::posix_spawn(&leader_, argv[0], &actions, &attributes, argv.data(), environ));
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
  const auto patience = std::chrono::steady_clock::now() + std::chrono::seconds(2);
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
