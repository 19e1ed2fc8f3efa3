#pragma once

#include <optional>

#include "kernels/cpu/host_memory.hpp"
#include "kernels/stopwatch.hpp"

namespace oomlab {

// The size of a buffer that, shared out among the threads, displaces all that they have cached.
// A cache of unknown size is given as 0.
Bytes flush_size(Bytes last_level_cache, Bytes cache_of_a_core, int threads);

// Wall-clock time of work that has finished when it returns.
class HostStopwatch final : public Stopwatch {
 public:
  // Does without a buffer if that would take more than `room`.
  explicit HostStopwatch(Bytes room);
  HostStopwatch(const HostStopwatch&) = delete;
  HostStopwatch& operator=(const HostStopwatch&) = delete;
  ~HostStopwatch() override;

  bool flushes() const override { return buffer_.has_value(); }
  TimeSample cold(const std::function<void()>& work) override;
  double hot(const std::function<void()>& work, int repeats) override;

 private:
  HostMemory memory_;
  Bytes bytes_;
  std::optional<Address> buffer_;
};

}  // namespace oomlab
