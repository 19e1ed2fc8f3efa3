#include "core/errors.hpp"
#include "kernels/cudnn/planned_device.hpp"
#include "kernels/modules.hpp"

namespace oomlab {
namespace {

class Module final : public CudaModule {
 public:
  std::unique_ptr<Device> open_planned(const GpuProfile& profile) override {
    return make_planned_device(profile);
  }
  std::unique_ptr<Device> open_live(int index, const LiveOptions&) override {
    throw DeviceError("cuda:{} cannot be opened: this module only plans", index);
  }
  std::vector<LocalGpu> local_gpus() override { return {}; }
  GpuProfile capture(int index) override {
    throw DeviceError("cuda:{} cannot be captured: this module only plans", index);
  }
};

}  // namespace
}  // namespace oomlab

extern "C" oomlab::CudaModule* oomlab_cuda_module() {
  static oomlab::Module module;
  return &module;
}
