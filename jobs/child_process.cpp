#include "jobs/child_process.hpp"

#include <array>
#include <csignal>
#include <cstring>

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "jobs/spawn.hpp"

namespace oomlab {

ChildProcess::ChildProcess(const std::vector<std::string>& arguments) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw DeviceError("cannot start a worker process: {}", std::strerror(errno));
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor theirs(ends[1]);
  // What a library prints must not end up inside our JSON.
  pid_ = spawn(arguments, {{theirs.get(), channel_descriptor}, {STDERR_FILENO, STDOUT_FILENO}},
               Session::ours);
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
