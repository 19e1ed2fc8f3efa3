#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "io/files.hpp"

namespace oomlab {

// Lines of text over a socket.
class Channel {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // False if the other side has gone.
  bool send(std::string line) const;
  // Nullopt if the other side has gone, or at the deadline.
  std::optional<std::string> receive(Deadline deadline = Deadline::max());

  // Says that nothing more will be sent, and waits until the other side has gone.
  void hang_up(Deadline deadline) noexcept;

 private:
  Descriptor socket_;
  std::string received_;
};

}  // namespace oomlab
