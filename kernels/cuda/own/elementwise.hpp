#pragma once

#include "core/op.hpp"
#include "kernels/cuda/own/divisor.hpp"
#include "kernels/cuda/own/kernel.hpp"
#include "kernels/random.hpp"

namespace oomlab {

inline constexpr int elementwise_threads = 256;

// A thread for each chunk.
template <typename T>
Grid elementwise_grid(std::int64_t count) {
  constexpr std::int64_t per_block = std::int64_t{elementwise_threads} * Chunk<T>::size;
  return {parts_of(count, per_block), elementwise_threads};
}

template <typename T>
struct FillKernel {
  static constexpr int phases = 1;
  static constexpr int most_threads = elementwise_threads;

  FillOp op;
  T* y;

  template <typename Thread>
  OOMLAB_KERNEL_CODE void run(Thread& thread) const {
    const std::int64_t first = (thread.block * thread.count + thread.index) * Chunk<T>::size;
    if (first + Chunk<T>::size > op.count) {
      for (std::int64_t at = first; at < op.count; ++at) thread.store(y + at, value(at));
      return;
    }
    Chunk<T> chunk;
    OOMLAB_UNROLL
    for (int at = 0; at < Chunk<T>::size; ++at) chunk.elements[at] = value(first + at);
    thread.store(reinterpret_cast<Chunk<T>*>(y + first), chunk);
  }

 private:
  OOMLAB_KERNEL_CODE T value(std::int64_t index) const {
    return T(op.low + (op.high - op.low) * unit_random(op.seed, index));
  }
};

template <typename T>
struct BiasKernel {
  static constexpr int phases = 1;
  static constexpr int most_threads = elementwise_threads;

  std::int64_t count;
  Divisor channels, inner;
  const T* x;
  const T* bias;
  T* y;

  template <typename Thread>
  OOMLAB_KERNEL_CODE void run(Thread& thread) const {
    const std::int64_t first = (thread.block * thread.count + thread.index) * Chunk<T>::size;
    std::int64_t rest = first;
    std::int64_t position = inner.split(rest);
    std::int64_t channel = channels.split(rest);
    const auto add_next = [&](T element) {
      const T sum = T(Wide<T>(element) + Wide<T>(thread.load(bias + channel)));
      if (++position == inner.value()) {
        position = 0;
        if (++channel == channels.value()) channel = 0;
      }
      return sum;
    };
    if (first + Chunk<T>::size > count) {
      for (std::int64_t at = first; at < count; ++at)
        thread.store(y + at, add_next(thread.load(x + at)));
      return;
    }
    Chunk<T> chunk = thread.load(reinterpret_cast<const Chunk<T>*>(x + first));
    OOMLAB_UNROLL
    for (T& element : chunk.elements) element = add_next(element);
    thread.store(reinterpret_cast<Chunk<T>*>(y + first), chunk);
  }
};

}  // namespace oomlab
