#pragma once

#include <cstdint>

#include "kernels/kernel_code.hpp"

// What the CPU's own kernels need to use its vectors and threads.

// Compiles a function for each vector width, to be chosen when the module loads.
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define OOMLAB_EVERY_VECTOR_WIDTH \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define OOMLAB_EVERY_VECTOR_WIDTH
#endif

namespace oomlab {

// Below this, waking the other threads costs more than they save.
inline constexpr std::int64_t elements_worth_threads = 32'768;

inline constexpr int cache_line = 64;

}  // namespace oomlab
