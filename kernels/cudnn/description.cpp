#include "kernels/cudnn/description.hpp"

#include <algorithm>
#include <array>

#include "kernels/cudnn/libraries.hpp"

namespace oomlab {
namespace {

// Later releases insist on a width, which profiles do not record. Only stacked memory is this slow.
int assumed_bus_bits(const GpuProfile& profile) {
  constexpr int slowest_gddr_mhz = 4100;
  constexpr int stacked_bits = 5120;
  constexpr int gddr_bits = 384;
  return profile.memory_clock_mhz < slowest_gddr_mhz ? stacked_bits : gddr_bits;
}

}  // namespace

std::string description_json(const GpuProfile& profile) {
  const GpuArchitecture& architecture = gpu_architecture(profile.compute_capability);
  std::string name;
  for (const char letter : profile.name) {
    if (letter == '"' || letter == '\\') name += '\\';
    name += letter;
  }
  // Releases that do not know a key ignore it.
  return fmt::format(
      R"({{"deviceName":"{}","deviceVer":{},"multiProcessorCount":{},"totalGlobalMem":{},)"
      R"("l2CacheSize":{},"smClockRateKHz":{},"memClockRateKHz":{},)"
      R"("maxSharedMemoryPerBlockOptin":{},"reservedSharedMemoryPerBlock":{},)"
      R"("maxThreadsPerSM":{},"maxCtasPerSM":{},"driverVer":{},)"
      R"("maxSharedMemoryPerBlock":49152,"oversizedSharedMemoryPerBlock":0,"warpSize":32,)"
      R"("maxRegistersPerSM":65536,"regsPerBlock":65536,"maxThreadsPerBlock":1024,)"
      R"("maxBlockSize":[1024,1024,64],"maxGridSize":[2147483647,65535,65535],)"
      R"("smCountOrigin":0,"memoryBusWidth":{},)"
      R"("supportCoopLaunch":1,"pciDeviceId":0,"isTccDriver":0,"cudaDeviceId":0}})",
      name, profile.compute_capability * 10, profile.sm_count, profile.total_bytes,
      profile.l2_bytes, profile.sm_clock_mhz * 1000, profile.memory_clock_mhz * 1000,
      architecture.shared_bytes_per_block, profile.compute_capability >= ampere ? 1_KiB : 0,
      architecture.threads_per_sm, architecture.blocks_per_sm, cudnnGetCudartVersion(),
      assumed_bus_bits(profile));
}

BackendDescriptor describe_to_cudnn(const GpuProfile& profile) {
  const std::string json = description_json(profile);
  try {
    BackendDescriptor description(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    description.set_array(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, json.size(),
                          json.c_str());
    description.finalize("read the description of " + profile.name);
    return description;
  } catch (const Unsupported& refusal) {
    throw DeviceError("cannot plan for {}: {}", profile.id, refusal.what());
  }
}

std::string answer_group(const GpuProfile& profile) {
  // Only for this release and these architectures has a test shown what makes no difference.
  constexpr int tested_release = 919;
  constexpr std::array tested{61, 70, 75, 80, 86, 89, 90, 100, 120};
  if (cudnn_release() != tested_release ||
      std::ranges::count(tested, profile.compute_capability) == 0) {
    return description_json(profile);
  }
  if (profile.compute_capability == turing) return fmt::format("75 with {} SMs", profile.sm_count);
  if (profile.compute_capability == hopper) {
    return fmt::format("90 at {} and {} MHz", profile.sm_clock_mhz, profile.memory_clock_mhz);
  }
  return std::to_string(profile.compute_capability);
}

bool cudnn_can_plan_for(int compute_capability) {
  // Until then, the engines for the data centre's Blackwell cards follow a null pointer if they
  // have no card.
  constexpr int mended_release = 911;
  return compute_capability / 10 != 10 || cudnn_release() >= mended_release;
}

}  // namespace oomlab
