#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include <cuda_runtime_api.h>

#include "core/tensor.hpp"
#include "kernels/cuda/own/timing.hpp"
#include "kernels/gpu_profile.hpp"
#include "kernels/memory.hpp"
#include "tests/kernels/cuda/fake/fake_cuda.hpp"

namespace oomlab::fake_cuda {

// OOMLAB_FAKE_<name>; empty if it is not set.
std::string setting(std::string_view name);
std::int64_t number_setting(std::string_view name, std::int64_t otherwise = -1);

GpuProfile card_model();
Bytes other_process_bytes();
std::int64_t most_terms();

inline constexpr Bytes context_bytes = 256_MiB;

// All cards share this state. Only the count of handles may be reached from two threads.
struct Card {
  std::map<Address, Bytes> allocations;
  std::set<Address> pages;  // the allocations that are mapped into a range of addresses
  std::set<int> contexts;
  int current = 0;
  cudaError_t sticky = cudaSuccess;
  cudaError_t last_error = cudaSuccess;
  std::int64_t mallocs = 0;
  std::map<cudaStream_t, double> clocks_ms;
  volatile Gate* gate = nullptr;  // of a blocker that has not been waited for
  Counts counts;
  std::mutex mutex;

  Bytes used_bytes() const;
  Bytes free_bytes() const;
  bool is_blocked() const { return gate != nullptr && gate->is_open == 0; }

  // Reports a misuse. The context is ruined, as by an illegal address.
  void breach(const std::string& what);
  // A breach unless the bytes lie within one live allocation.
  bool require(const void* pointer, Bytes bytes, std::string_view what, Bytes alignment = 1);
  // Like `require`, and overwrites the start so that any tensor there is spoilt.
  bool require_scratch(void* pointer, Bytes bytes, std::string_view what);
  void count_handle(int change);
};
Card& card();

enum class Launch { compute, skip, out_of_memory, failed };

// Counts a launch, moves the stream's clock and injects the faults.
Launch begin_launch(cudaStream_t stream, double terms);

template <typename Handle, typename Object>
Handle make_handle(Object object) {
  card().count_handle(1);
  return reinterpret_cast<Handle>(new Object(std::move(object)));
}
template <typename Object, typename Handle>
Object& object_of(Handle handle) {
  return *reinterpret_cast<Object*>(handle);
}
template <typename Object, typename Handle>
void destroy_handle(Handle handle) {
  card().count_handle(-1);
  delete reinterpret_cast<Object*>(handle);
}

// A tensor as a library was told of it.
struct View {
  void* data = nullptr;
  DType dtype = DType::f32;
  Shape dimensions, strides;

  bool is_allocated(std::string_view what, Bytes alignment = 1) const;
  double at(const Shape& coordinates) const;
  // Stores alpha * value + beta * what was there.
  void blend(const Shape& coordinates, double value, double alpha = 1, double beta = 0) const;
};

// Steps through all coordinates, the last axis fastest. False after the last.
bool advance(Shape& coordinates, const Shape& dimensions);

// A factor that was passed without its type.
double scalar_for(DType data, const void* scalar);

}  // namespace oomlab::fake_cuda
