#pragma once

#include <cstdint>

#include "kernels/kernel_code.hpp"

namespace oomlab {

// A value in [0, 1) that depends only on its arguments, so every device fills a tensor alike.
// The mixing constants are SplitMix64's.
OOMLAB_KERNEL_CODE float unit_random(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15ULL + seed * 0xD1B54A32D192ED03ULL;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return static_cast<float>(static_cast<std::int32_t>(bits >> 40)) * 0x1p-24F;
}

}  // namespace oomlab
