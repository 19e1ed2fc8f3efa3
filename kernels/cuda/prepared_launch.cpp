#include "kernels/cuda/prepared_launch.hpp"

#include <algorithm>

#include "kernels/memory.hpp"

namespace oomlab {
namespace {

std::unique_ptr<Plan> plan_for(const Op& op, const std::string& engine, const CardHandles& card) {
  return std::visit(
      [&](const auto& held) -> std::unique_ptr<Plan> {
        if constexpr (requires { make_plan(held, engine, card); }) {
          return make_plan(held, engine, card);
        } else {
          return make_own_plan(op, 0, card.stream);
        }
      },
      op);
}

}  // namespace

PreparedLaunch::PreparedLaunch(const Op& op, const std::string& engine, const CardHandles& card)
    : plan_(plan_for(op, engine, card)), operands_(operands_of(op)) {}

void PreparedLaunch::launch(const Engine& engine, const Buffers& buffers) const {
  const auto require = [&](Slot slot, Bytes alignment) {
    const auto address = reinterpret_cast<Address>(buffers[slot]);
    if (address == 0 || address % alignment != 0) {
      throw Unsupported("{} needs its {} at an address that is a multiple of {}, not at {:#x}",
                        engine.name, name_of(slot), alignment, address);
    }
  };
  const auto require_room = [&](Slot slot, Bytes needed, Bytes given) {
    if (needed > given) {
      throw Unsupported("{} needs {} bytes of {} on this card, and was given {}", engine.name,
                        format_count(needed), name_of(slot), format_count(given));
    }
    if (needed != 0) require(slot, tensor_alignment);
  };
  for (const Operand& operand : operands_) {
    if (std::ranges::count(operand.shape, 0) != 0) continue;
    require(operand.slot, std::max(plan_->alignment, size_of(operand.dtype)));
  }
  require_room(Slot::workspace, plan_->workspace_bytes, engine.workspace_bytes);
  require_room(Slot::reserve, plan_->reserve_bytes, engine.reserve_bytes);
  plan_->launch(buffers);
}

}  // namespace oomlab
