#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include <cuda_runtime_api.h>

#include "kernels/cuda/own/kernel.hpp"

namespace oomlab {

extern __shared__ __align__(128) unsigned char shared_memory[];

// The `thread` of kernel.hpp, on a card.
struct CardThread {
  std::int64_t block;
  int index, count;

  // A chunk of any type goes as a uint4, which is one instruction.
  template <typename T>
  using Carrier = std::conditional_t<sizeof(T) == chunk_bytes, uint4, T>;

  template <typename T>
  __device__ T load(const T* from) const {
    const Carrier<T> carried = *reinterpret_cast<const Carrier<T>*>(from);
    T value;
    memcpy(&value, &carried, sizeof(T));
    return value;
  }

  template <typename T>
  __device__ void store(T* to, const T& value) const {
    Carrier<T> carried;
    memcpy(&carried, &value, sizeof(T));
    if constexpr (sizeof(T) == chunk_bytes) {
      // The compiler splits some plain assignments into four stores.
      asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)),
                   "r"(carried.x), "r"(carried.y), "r"(carried.z), "r"(carried.w)
                   : "memory");
    } else {
      *to = carried;
    }
  }

  template <typename T>
  __device__ T load_shared(int byte) const {
    return *reinterpret_cast<const T*>(shared_memory + byte);
  }

  template <typename T>
  __device__ void store_shared(int byte, const T& value) const {
    *reinterpret_cast<T*>(shared_memory + byte) = value;
  }

  // An asynchronous copy holds no register, so a thread has all of its loads in flight at once.
  __device__ void fetch_shared(int byte, const void* from) const {
#if __CUDA_ARCH__ >= 800
    const auto to = static_cast<unsigned>(__cvta_generic_to_shared(shared_memory + byte));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to),
                 "l"(__cvta_generic_to_global(from))
                 : "memory");
#else
    store_shared(byte, __ldg(static_cast<const uint4*>(from)));
#endif
  }

  __device__ bool enter_phase(int phase) const {
    if (phase == 0) return true;
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
    return true;
  }
};

template <typename Kernel>
__global__ void __launch_bounds__(Kernel::most_threads)
    run_kernel(const Kernel kernel, std::int64_t first_block) {
  CardThread thread{first_block + blockIdx.x, static_cast<int>(threadIdx.x),
                    static_cast<int>(blockDim.x)};
  kernel.run(thread);
}

struct StreamLauncher {
  cudaStream_t stream;

  template <typename Kernel>
  cudaError_t operator()(Kernel kernel, const Grid& grid) const {
    constexpr std::int64_t most_blocks = 0x7FFF'FFFF;
    cudaError_t status = cudaSuccess;
    for (std::int64_t first = 0; first < grid.blocks && status == cudaSuccess;
         first += most_blocks) {
      void* arguments[] = {&kernel, &first};
      const auto blocks = static_cast<unsigned>(std::min(most_blocks, grid.blocks - first));
      status = cudaLaunchKernel(reinterpret_cast<const void*>(&run_kernel<Kernel>), blocks,
                                grid.threads, arguments, grid.shared_bytes, stream);
    }
    return status;
  }
};

}  // namespace oomlab
