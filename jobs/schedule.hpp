#pragma once

#include <functional>

#include "jobs/worker.hpp"

namespace oomlab {

struct UsedDevice {
  DeviceInfo info;
  std::size_t first_task = 0;
};

// Calls `job(task, runner)` for each task, on the device that `devices[task]` names. The tasks of
// one device must be neighbours.
//
// Each real device takes its tasks one at a time. The cards run side by side, then the CPU alone so
// that nothing disturbs its times, and then the plans on every core.
std::vector<UsedDevice> run_on_devices(const std::vector<std::string>& devices,
                                       const WorkerOptions& options,
                                       const std::function<void(std::size_t, Runner&)>& job);

}  // namespace oomlab
