#pragma once

#include <map>
#include <vector>

#include "kernels/reference/elements.hpp"
#include "kernels/reference/reference.hpp"

namespace oomlab::testing {

// An op's tensors in host memory: inputs random and consistent, outputs NaN.
class HostOperands {
 public:
  explicit HostOperands(const Op& op) {
    for (const Operand& operand : operands_of(op)) {
      std::vector<unsigned char>& bytes = storage_[operand.slot];
      bytes.assign(operand.bytes(), 0xFF);
      buffers[operand.slot] = bytes.data();
      if (operand.is_output) continue;
      Buffers fill;
      fill[Slot::y] = bytes.data();
      run_reference(FillOp{operand.dtype, element_count(operand.shape),
                           static_cast<std::uint64_t>(operand.slot) + 1,
                           operand.slot == Slot::variance ? 0.5F : -1.0F, 1},
                    fill);
    }
    const auto* norm = std::get_if<BatchNormOp>(&op);
    if (norm != nullptr && norm->phase == BatchNormOp::Phase::backward) save_statistics(*norm);
  }
  HostOperands(const HostOperands&) = delete;
  HostOperands& operator=(const HostOperands&) = delete;

  Buffers buffers;

 private:
  void save_statistics(BatchNormOp norm) const {
    norm.phase = BatchNormOp::Phase::training;
    const Reference forward = reference_for(norm, buffers);
    for (const Slot slot : {Slot::saved_mean, Slot::saved_inverse_deviation}) {
      for (std::int64_t channel = 0; channel < norm.input[1]; ++channel) {
        store_element(buffers[slot], accumulator_of(norm.dtype), channel,
                      forward(slot, channel).value);
      }
    }
  }

  std::map<Slot, std::vector<unsigned char>> storage_;
};

}  // namespace oomlab::testing
