// NVML. Its handle for a card is the card's PCI bus number.

#include <algorithm>

#include <unistd.h>

#include "tests/kernels/cuda/fake/card.hpp"

using namespace oomlab;
using namespace oomlab::fake_cuda;

struct NvmlProcessRecord {
  unsigned pid;
  unsigned long long bytes;
  unsigned gpu_instance, compute_instance;
};

namespace {

constexpr int nvml_not_found = 6;
constexpr int nvml_insufficient_size = 7;

int list_processes(std::string_view kind, bool with_self, unsigned* count,
                   NvmlProcessRecord* records) {
  std::vector<NvmlProcessRecord> listed;
  if (setting("OTHER") == kind) {
    listed.push_back(
        {static_cast<unsigned>(number_setting("OTHER_PID", 5'000'000)), other_process_bytes()});
  }
  if (with_self) {
    listed.push_back({static_cast<unsigned>(number_setting("HOST_PID", ::getpid())),
                      card().used_bytes() - other_process_bytes()});
  }
  if (std::exchange(*count, listed.size()) < listed.size()) return nvml_insufficient_size;
  std::ranges::copy(listed, records);
  return 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlSystemGetDriverVersion(char* version, unsigned length) {
  *fmt::format_to_n(version, length - 1, "a test double").out = '\0';
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* id, std::intptr_t* bus) {
  *bus = to_integer(split(id, ':').at(1)).value_or(0);
  return setting("NO_NVML").empty() && *bus != 0 ? 0 : nvml_not_found;
}

int nvmlDeviceGetMemoryInfo(std::intptr_t /*bus*/, unsigned long long* total_free_used) {
  total_free_used[0] = card_model().total_bytes;
  total_free_used[1] = card().free_bytes();
  total_free_used[2] = card().used_bytes();
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(std::intptr_t bus, unsigned* count,
                                            NvmlProcessRecord* records) {
  return list_processes("computes", card().contexts.contains(static_cast<int>(bus) - 1), count,
                        records);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(std::intptr_t /*bus*/, unsigned* count,
                                             NvmlProcessRecord* records) {
  return list_processes("draws", false, count, records);
}
}
