#include "jobs/channel.hpp"

#include <algorithm>
#include <array>

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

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

}  // namespace oomlab
