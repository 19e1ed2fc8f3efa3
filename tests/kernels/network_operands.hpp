#pragma once

#include <cmath>

#include "kernels/reference/check.hpp"
#include "kernels/reference/samples.hpp"
#include "tests/support/host_operands.hpp"

namespace oomlab::testing {

// A network op's tensors, with values that it can meet. A pool's input has many ties.
class NetworkOperands : public HostOperands {
 public:
  explicit NetworkOperands(const Op& op) : HostOperands(op) {
    const auto* pool = std::get_if<PoolOp>(&op);
    for (const Operand& operand : operands_of(op)) {
      if (operand.is_output) continue;
      Buffers fill;
      fill[Slot::y] = buffers[operand.slot];
      run_reference(sample_fill(op, operand, static_cast<std::uint64_t>(operand.slot)), fill);
      if (pool == nullptr || operand.slot != Slot::x) continue;
      for (std::int64_t at = 0; at < element_count(operand.shape); ++at) {
        const double value = load_element(fill[Slot::y], operand.dtype, at);
        store_element(fill[Slot::y], operand.dtype, at, std::round(2 * value));
      }
    }
    if (pool != nullptr && pool->keeps_indices && pool->pass == Pass::backward) find_indices(*pool);
  }

 private:
  void find_indices(PoolOp pool) {
    pool.pass = Pass::forward;
    NetworkOperands forward(pool);
    forward.buffers[Slot::indices] = buffers[Slot::indices];
    run_reference(pool, forward.buffers);
  }
};

// launch(op, buffers) must give the reference's results, and a map must give them in place too.
template <typename Launch>
std::string first_fault(const Op& op, const Launch& launch) {
  NetworkOperands host(op);
  const auto fault = [&] {
    const ExpectedOutputs expected(op, host.buffers);
    launch(op, host.buffers);
    return expected.mismatch(host.buffers, {});
  };
  std::optional<std::string> found = fault();
  const auto* map = std::get_if<MapOp>(&op);
  if (!found && map != nullptr && !map->inputs.empty() && map->inputs.back() == map->y) {
    host.buffers[Slot::y] = host.buffers[map_input_slots.at(map->inputs.size() - 1)];
    found = fault();
  }
  return found ? label_of(op) + ": " + *found : "";
}

}  // namespace oomlab::testing
