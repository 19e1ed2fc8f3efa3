#pragma once

#include <functional>

#include "kernels/device.hpp"

namespace oomlab {

struct Timing {
  double median_ms = 0;
  int samples = 0;

  // The timing of this work followed by other work.
  Timing& operator+=(const Timing& other);
};

// Times `work`, which has run once already, on the device's clock.
Timing measure(Device& device, const std::function<void()>& work);

}  // namespace oomlab
