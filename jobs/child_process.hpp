#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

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

// A process that is spawned and never forked, since a forked child can use neither CUDA nor
// OpenMP. It is given the other end of the channel as descriptor 3, and ends with this object.
class ChildProcess {
 public:
  static constexpr int channel_descriptor = 3;

  explicit ChildProcess(const std::vector<std::string>& arguments);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  Channel& channel() { return channel_; }

  // Kills it if need be and waits, so that its memory is free again. Says how it ended.
  std::string stop();

 private:
  Channel channel_{Descriptor()};
  pid_t pid_ = 0;
};

}  // namespace oomlab
