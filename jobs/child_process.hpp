#pragma once

#include <string>
#include <vector>

#include <sys/types.h>

#include "jobs/channel.hpp"

namespace oomlab {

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
