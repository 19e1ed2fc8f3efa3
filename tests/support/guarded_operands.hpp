#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/op.hpp"

namespace oomlab::testing {

// A copy of an op's operands, and a workspace of NaNs, each aligned and between two guard zones.
class GuardedOperands {
 public:
  GuardedOperands(const Op& op, const Buffers& source, Bytes workspace_bytes = 0) {
    for (const Operand& operand : operands_of(op)) {
      std::memcpy(add(operand.slot, operand.bytes()), source[operand.slot], operand.bytes());
    }
    if (workspace_bytes > 0)
      std::memset(add(Slot::workspace, workspace_bytes), 0xFF, workspace_bytes);
  }
  GuardedOperands(const GuardedOperands&) = delete;
  GuardedOperands& operator=(const GuardedOperands&) = delete;

  bool guards_intact() const {
    static const std::vector<unsigned char> untouched(guard_bytes, pattern);
    return std::ranges::all_of(guards_, [](const unsigned char* guard) {
      return std::memcmp(guard, untouched.data(), guard_bytes) == 0;
    });
  }

  Buffers buffers;

 private:
  static constexpr Bytes guard_bytes = 4_KiB;
  static constexpr unsigned char pattern = 0x7B;  // huge in every type, so a stray read shows too

  void* add(Slot slot, Bytes bytes) {
    auto& storage = storage_.emplace_back(bytes + 2 * guard_bytes + tensor_alignment, pattern);
    const auto address = reinterpret_cast<std::uintptr_t>(storage.data());
    unsigned char* before = storage.data() + (round_up(address) - address);
    guards_.insert(guards_.end(), {before, before + guard_bytes + bytes});
    return buffers[slot] = before + guard_bytes;
  }

  std::vector<std::vector<unsigned char>> storage_;
  std::vector<const unsigned char*> guards_;
};

}  // namespace oomlab::testing
