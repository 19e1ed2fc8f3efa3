#pragma once

// Marks code that nvcc compiles for a card, and any other compiler for the host.

#ifdef __CUDACC__
#define OOMLAB_KERNEL_CODE __device__ __forceinline__
#define OOMLAB_UNROLL _Pragma("unroll")
#define OOMLAB_KEEP_LOOP _Pragma("unroll 1")
#else
#define OOMLAB_KERNEL_CODE inline
#define OOMLAB_UNROLL
#define OOMLAB_KEEP_LOOP
#endif

namespace oomlab {

// std::min and std::max are not device code. If either is NaN, these give `value`.
template <typename T>
OOMLAB_KERNEL_CODE T no_more_than(T value, T limit) {
  return value > limit ? limit : value;
}

template <typename T>
OOMLAB_KERNEL_CODE T no_less_than(T value, T limit) {
  return value < limit ? limit : value;
}

}  // namespace oomlab
