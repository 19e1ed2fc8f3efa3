#pragma once

#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "core/tensor.hpp"
#include "kernels/cuda/own/kernel.hpp"

// The network ops' kernels are compiled for the type A of their arithmetic, float or double, and
// take their tensors' types as arguments. A thread works on a run of elements at a time.

namespace oomlab {

// A chunk of the 16-bit types, two of f32, or one of f64.
template <typename A>
inline constexpr int run_length = std::is_same_v<A, double> ? 2 : 8;

template <typename A>
using RunValues = A[run_length<A>];

// Positions on an axis.
struct Run {
  std::int64_t first, spacing;
  int length;

  OOMLAB_KERNEL_CODE std::int64_t position(int at) const { return first + at * spacing; }
  OOMLAB_KERNEL_CODE bool has(int at) const { return at < length; }
};

// An axis cut into runs. If they cannot be chunks, they interleave instead, so that neighbouring
// threads still reach neighbouring elements.
template <typename A>
struct Runs {
  Runs(std::int64_t axis_extent, bool may_be_chunks)
      : extent(axis_extent),
        count(parts_of(extent, run_length<A>)),
        longer_runs(extent % count),
        shortest(static_cast<int>(extent / count)),
        are_packed(may_be_chunks) {}

  OOMLAB_KERNEL_CODE Run operator[](std::int64_t nth) const {
    if (are_packed)
      return {nth * run_length<A>, 1, at_most(extent - nth * run_length<A>, run_length<A>)};
    return {nth, count, nth < longer_runs ? shortest + 1 : shortest};
  }

  std::int64_t extent, count;
  std::int64_t longer_runs;  // by one than the shortest, if they interleave
  int shortest;
  bool are_packed;
};

// With doubles, only a tensor that `may_differ` can have another type, which keeps the code small.
template <typename A, bool may_differ = false>
struct CardTensor {
  void* data;
  DType dtype;

  template <typename Thread>
  OOMLAB_KERNEL_CODE A load(Thread& thread, std::int64_t index) const {
    A value = 0;
    typed([&](auto* elements) { value = widen(thread.load(elements + index)); });
    return value;
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void store(Thread& thread, std::int64_t index, A value) const {
    typed([&]<typename T>(T* elements) { thread.store(elements + index, narrow<T>(value)); });
  }

  // Of the axis that starts at `base`. Values past the run's end are zero.
  template <typename Thread>
  OOMLAB_KERNEL_CODE void load(Thread& thread, std::int64_t base, std::int64_t stride,
                               const Run& run, RunValues<A>& values) const {
    typed([&]<typename T>(T* elements) {
      const T* from = elements + base + run.first * stride;
      const std::int64_t step = run.spacing * stride;
      if (is_chunks(from, step, run)) {
        OOMLAB_UNROLL
        for (int at = 0; at + Chunk<T>::size <= length; at += Chunk<T>::size) {
          const Chunk<T> chunk = thread.load(reinterpret_cast<const Chunk<T>*>(from + at));
          OOMLAB_UNROLL
          for (int part = 0; part < Chunk<T>::size; ++part)
            values[at + part] = widen(chunk.elements[part]);
        }
        return;
      }
      T loaded[length] = {};
      OOMLAB_UNROLL
      for (int at = 0; at < length; ++at) {
        if (run.has(at)) loaded[at] = thread.load(from + at * step);
      }
      OOMLAB_UNROLL
      for (int at = 0; at < length; ++at) values[at] = widen(loaded[at]);
    });
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void store(Thread& thread, std::int64_t base, std::int64_t stride,
                                const Run& run, const RunValues<A>& values) const {
    typed([&]<typename T>(T* elements) {
      T* to = elements + base + run.first * stride;
      const std::int64_t step = run.spacing * stride;
      if (is_chunks(to, step, run)) {
        OOMLAB_UNROLL
        for (int at = 0; at + Chunk<T>::size <= length; at += Chunk<T>::size) {
          Chunk<T> chunk;
          OOMLAB_UNROLL
          for (int part = 0; part < Chunk<T>::size; ++part)
            chunk.elements[part] = narrow<T>(values[at + part]);
          thread.store(reinterpret_cast<Chunk<T>*>(to + at), chunk);
        }
        return;
      }
      OOMLAB_UNROLL
      for (int at = 0; at < length; ++at) {
        if (run.has(at)) thread.store(to + at * step, narrow<T>(values[at]));
      }
    });
  }

 private:
  static constexpr int length = run_length<A>;

  template <typename Use>
  OOMLAB_KERNEL_CODE void typed(const Use& use) const {
    if constexpr (std::is_same_v<A, double>) {
      if (!may_differ || dtype == DType::f64) return use(static_cast<double*>(data));
    }
    if constexpr (std::is_same_v<A, float> || may_differ) {
      if (dtype == DType::f32) return use(static_cast<float*>(data));
      if (dtype == DType::f16) return use(static_cast<__half*>(data));
      use(static_cast<__nv_bfloat16*>(data));
    }
  }

  template <typename T>
  static OOMLAB_KERNEL_CODE bool is_chunks(const T* start, std::int64_t step, const Run& run) {
    return Chunk<T>::size <= length && step == 1 && run.has(length - 1) &&
           reinterpret_cast<std::uintptr_t>(start) % chunk_bytes == 0;
  }

  template <typename T>
  static OOMLAB_KERNEL_CODE A widen(T element) {
    return A(Wide<T>(element));
  }

  template <typename T>
  static OOMLAB_KERNEL_CODE T narrow(A value) {
    return T(Wide<T>(value));
  }
};

}  // namespace oomlab
