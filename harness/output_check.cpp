#include "harness/output_check.hpp"

#include <cmath>
#include <memory>

namespace oomlab {
namespace {

// An op's inputs or outputs where the host can read them.
class HostView {
 public:
  HostView(Device& device, const Op& op, const Buffers& on_device, bool outputs)
      : buffers(on_device) {
    device.synchronize();
    if (device.info().kind == DeviceKind::cpu) return;
    for (const Operand& operand : operands_of(op)) {
      if (operand.is_output != outputs) continue;
      void* copy =
          copies_.emplace_back(std::make_unique_for_overwrite<char[]>(operand.bytes())).get();
      device.copy_to_host(copy, on_device[operand.slot], operand.bytes());
      buffers[operand.slot] = copy;
    }
  }

  Buffers buffers;

 private:
  std::vector<std::unique_ptr<char[]>> copies_;
};

}  // namespace

void fill_on_device(Device& device, const FillOp& fill, void* tensor) {
  Buffers buffers;
  buffers[Slot::y] = tensor;
  device.launch(fill, device.engines(fill, EngineScope::first).front(), buffers);
}

bool OutputCheck::is_possible(const Device& device, const Op& op) {
  return device.info().kind == DeviceKind::cpu || traffic_of(op) <= most_copied;
}

OutputCheck::OutputCheck(Device& device, const Op& op, const Buffers& buffers)
    : device_(device),
      op_(op),
      buffers_(buffers),
      expected_(op, HostView(device, op, buffers, false).buffers) {}

void OutputCheck::spoil_outputs() const {
  for (const Operand& operand : operands_of(op_)) {
    if (!operand.is_output || buffers_[operand.slot] == buffers_[Slot::x]) continue;
    fill_on_device(device_, {operand.dtype, element_count(operand.shape), 0, NAN, NAN},
                   buffers_[operand.slot]);
  }
}

std::optional<std::string> OutputCheck::mismatch(const Engine& engine) const {
  return expected_.mismatch(HostView(device_, op_, buffers_, true).buffers, engine);
}

}  // namespace oomlab
