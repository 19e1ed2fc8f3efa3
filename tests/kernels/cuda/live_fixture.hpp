#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/reference/check.hpp"
#include "tests/kernels/cuda/fake_card.hpp"
#include "tests/support/driver_stub.hpp"
#include "tests/support/host_operands.hpp"

namespace oomlab::testing {

// An op's tensors on the device, each in an allocation of exactly its size.
class OnDevice {
 public:
  OnDevice(Device& device, const Op& op, const Engine& engine) : host(op), device_(device) {
    for (const Operand& operand : operands_of(op)) {
      allocate(operand.slot, operand.bytes());
      device.copy_from_host(buffers[operand.slot], host.buffers[operand.slot], operand.bytes());
    }
    allocate(Slot::workspace, engine.workspace_bytes);
    allocate(Slot::reserve, engine.reserve_bytes);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() {
    for (const auto& [region, bytes] : regions_) device_.memory().release(region, bytes);
  }

  HostOperands host;
  Buffers buffers;

 private:
  void allocate(Slot slot, Bytes bytes) {
    if (bytes == 0) return;
    regions_.emplace_back(device_.memory().reserve(bytes).value(), bytes);
    buffers[slot] = reinterpret_cast<void*>(regions_.back().first);
  }

  Device& device_;
  std::vector<std::pair<Address, Bytes>> regions_;
};

inline ConvOp small_conv() {
  return {.input = {2, 4, 7, 6},
          .filters = 6,
          .kernel = {3, 2},
          .stride = {1, 1},
          .dilation = {1, 1},
          .pad_before = {1, 0},
          .pad_after = {1, 0}};
}

class LiveDevice : public FakeCard {
 protected:
  Device& device() {
    if (device_ == nullptr) device_ = cuda_module().open_live(0, {});
    return *device_;
  }
  void TearDown() override {
    device_.reset();
    FakeCard::TearDown();
  }

  Engine first(const Op& op) { return device().engines(op, EngineScope::first).at(0); }

  void expect_right(const Op& op, const Engine& engine) {
    const OnDevice tensors(device(), op, engine);
    const ExpectedOutputs expected(op, tensors.host.buffers);
    device().launch(op, engine, tensors.buffers);
    for (const Operand& operand : operands_of(op)) {
      if (!operand.is_output) continue;
      device().copy_to_host(tensors.host.buffers[operand.slot], tensors.buffers[operand.slot],
                            operand.bytes());
    }
    EXPECT_EQ(expected.mismatch(tensors.host.buffers, {}).value_or(""), "")
        << describe(op) << " in " << name_of(dtype_of(op)) << " with " << engine.name;
  }

  void expect_all_right(const Op& op) {
    for (const Engine& engine : device().engines(op, EngineScope::all)) expect_right(op, engine);
  }

 private:
  std::unique_ptr<Device> device_;
};

}  // namespace oomlab::testing
