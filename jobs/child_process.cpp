#include "jobs/child_process.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <memory>

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/errors.hpp"

namespace oomlab {

bool Channel::send(std::string line) const {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(sent);
  }
  return true;
}

std::optional<std::string> Channel::receive(Deadline deadline) {
  using std::chrono::milliseconds;
  std::size_t end = received_.find('\n');
  while (end == std::string::npos) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return std::nullopt;
    pollfd waiting{socket_.get(), POLLIN, 0};
    if (::poll(&waiting, 1, static_cast<int>(std::min(left, milliseconds(60'000)).count())) <= 0)
      continue;
    std::array<char, 16_KiB> block;
    const ssize_t count = ::read(socket_.get(), block.data(), block.size());
    if (count <= 0) return std::nullopt;
    received_.append(block.data(), count);
    end = received_.find('\n', received_.size() - count);
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

void Channel::hang_up(Deadline deadline) noexcept {
  ::shutdown(socket_.get(), SHUT_WR);
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  pollfd waiting{socket_.get(), POLLIN, 0};
  ::poll(&waiting, 1, static_cast<int>(left.count()));
}

ChildProcess::ChildProcess(const std::vector<std::string>& arguments) {
  const auto check = [](int cause) {
    if (cause != 0) throw DeviceError("cannot start a worker process: {}", std::strerror(cause));
  };
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno);
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor theirs(ends[1]);

  posix_spawn_file_actions_t actions;
  check(::posix_spawn_file_actions_init(&actions));
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owned(
      &actions, ::posix_spawn_file_actions_destroy);
  check(::posix_spawn_file_actions_adddup2(&actions, theirs.get(), channel_descriptor));
  // What a library prints must not end up inside our JSON.
  check(::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO));
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  check(::posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ));
}

std::string ChildProcess::stop() {
  if (pid_ == 0) return {};
  ::kill(pid_, SIGKILL);
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  if (WIFSIGNALED(status))
    return fmt::format("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
  return fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace oomlab
