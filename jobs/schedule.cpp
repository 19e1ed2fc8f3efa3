#include "jobs/schedule.hpp"

#include <atomic>
#include <future>
#include <map>

#include "jobs/devices.hpp"
#include "jobs/parallel.hpp"

namespace oomlab {

std::vector<UsedDevice> run_on_devices(const std::vector<std::string>& devices,
                                       const WorkerOptions& options,
                                       const std::function<void(std::size_t, Runner&)>& job) {
  std::vector<UsedDevice> used;
  std::vector<std::size_t> planned_tasks;
  for (std::size_t task = 0; task < devices.size(); ++task) {
    if (task == 0 || devices[task] != devices[task - 1]) used.push_back({.first_task = task});
    if (is_planned(devices[task])) planned_tasks.push_back(task);
  }
  // "cuda" and "cuda:0" are one card.
  std::map<int, std::vector<UsedDevice*>> by_card;
  std::vector<UsedDevice*> on_host;
  for (UsedDevice& device : used) {
    const std::optional<int> card = cuda_index(devices[device.first_task]);
    (card ? by_card[*card] : on_host).push_back(&device);
  }

  std::atomic<bool> has_failed = false;
  const auto run_in_turn = [&](const std::vector<UsedDevice*>& queue) {
    try {
      for (UsedDevice* device : queue) {
        const std::string& name = devices[device->first_task];
        const std::unique_ptr<Runner> runner = open_runner(name, options);
        device->info = runner->info();
        if (is_planned(name)) continue;
        for (std::size_t task = device->first_task;
             task < devices.size() && devices[task] == name && !has_failed; ++task) {
          job(task, *runner);
        }
      }
    } catch (...) {
      has_failed = true;
      throw;
    }
  };
  std::vector<std::future<void>> cards;
  cards.reserve(by_card.size());
  for (const auto& [card, queue] : by_card)
    cards.push_back(std::async(std::launch::async, run_in_turn, queue));
  for (std::future<void>& card : cards) card.get();
  run_in_turn(on_host);
  // A runner serves one thread, so each plan opens its own. They share cuDNN's answers.
  run_in_parallel(planned_tasks.size(), [&](std::size_t turn) {
    const std::size_t task = planned_tasks[turn];
    job(task, *open_runner(devices[task], options));
  });
  return used;
}

}  // namespace oomlab
