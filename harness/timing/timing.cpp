#include "harness/timing/timing.hpp"

#include <algorithm>

#include "harness/timing/benchmark_loop.hpp"

namespace oomlab {

Timing& Timing::operator+=(const Timing& other) {
  median_ms += other.median_ms;
  samples = samples == 0 ? other.samples : std::min(samples, other.samples);
  return *this;
}

Timing measure(Device& device, const std::function<void()>& work) {
  constexpr double budget_ms = 200;
  std::vector<double> times;
  const double first_ms = device.time_ms(work);
  benchmark_loop(static_cast<int>(std::clamp(budget_ms / first_ms, 3.0, 200.0)),
                 [&] { return times.emplace_back(device.time_ms(work)); });
  std::ranges::sort(times);
  return {times[times.size() / 2], static_cast<int>(times.size())};
}

}  // namespace oomlab
