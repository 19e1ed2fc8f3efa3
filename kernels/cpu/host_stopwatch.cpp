#include "kernels/cpu/host_stopwatch.hpp"

#include <algorithm>
#include <chrono>

#include <omp.h>
#include <unistd.h>

#include "kernels/cpu/loops.hpp"

namespace oomlab {
namespace {

Bytes cache_size(int name) { return static_cast<Bytes>(std::max(::sysconf(name), 0L)); }

// Reading leaves no dirty lines for the timed work to write back.
void read_every_line(Address start, Bytes bytes) {
#pragma omp parallel for schedule(static)
  for (Address at = start; at < start + bytes; at += cache_line) {
    [[maybe_unused]] const char byte = *reinterpret_cast<const volatile char*>(at);
  }
}

}  // namespace

// Twice the caches, since they do not evict strictly by age.
Bytes flush_size(Bytes last_level_cache, Bytes cache_of_a_core, int threads) {
  const Bytes cached = last_level_cache + cache_of_a_core * static_cast<Bytes>(threads);
  return std::clamp(2 * cached, 64_MiB, 512_MiB);
}

HostStopwatch::HostStopwatch(Bytes room)
    : memory_(room),
      bytes_(flush_size(cache_size(_SC_LEVEL3_CACHE_SIZE), cache_size(_SC_LEVEL2_CACHE_SIZE),
                        omp_get_max_threads())),
      buffer_(memory_.reserve(bytes_)) {
  // Pages never written are all the same page of zeros, which would displace nothing.
  if (buffer_) memory_.touch(*buffer_, bytes_);
}

HostStopwatch::~HostStopwatch() {
  if (buffer_) memory_.release(*buffer_, bytes_);
}

TimeSample HostStopwatch::cold(const std::function<void()>& work) {
  if (buffer_) read_every_line(*buffer_, bytes_);
  return {.ms = hot(work, 1)};
}

double HostStopwatch::hot(const std::function<void()>& work, int repeats) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (int repeat = 0; repeat < repeats; ++repeat) work();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count() / repeats;
}

}  // namespace oomlab
