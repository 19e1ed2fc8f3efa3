#pragma once

#include <cstdint>
#include <type_traits>

// What code needs that nvcc compiles for a card, and any other compiler for the host.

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

// The type in which an element's arithmetic is done.
template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

// How many parts it takes to hold `count`. For the host alone.
constexpr std::int64_t parts_of(std::int64_t count, std::int64_t part) {
  return (count + part - 1) / part;
}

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
