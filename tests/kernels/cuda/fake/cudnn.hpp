#pragma once

#include <array>
#include <memory>

#include <cudnn.h>
#include <dlfcn.h>

#include "tests/kernels/cuda/fake/card.hpp"

namespace oomlab::fake_cuda {

struct FakeCudnn {
  cudaStream_t stream = nullptr;
};

template <typename Function>
Function* real_cudnn_function(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(::dlopen("libcudnn.so.9", RTLD_LAZY), name));
}

// The function of the real library that this double hides.
#define REAL_CUDNN(name)                                                      \
  ([] {                                                                       \
    static auto* const function = real_cudnn_function<decltype(name)>(#name); \
    return function;                                                          \
  }())

inline DType dtype_from(cudnnDataType_t type) {
  if (type == CUDNN_DATA_HALF) return DType::f16;
  if (type == CUDNN_DATA_BFLOAT16) return DType::bf16;
  return type == CUDNN_DATA_DOUBLE ? DType::f64 : DType::f32;
}

inline cudnnStatus_t cudnn_status_of(Launch launch) {
  if (launch == Launch::failed) return CUDNN_STATUS_EXECUTION_FAILED_CUDART;
  return launch == Launch::out_of_memory ? CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
                                         : CUDNN_STATUS_SUCCESS;
}

// What was set on a descriptor of the backend API.
struct Recorded {
  using Attribute = cudnnBackendAttributeName_t;

  cudnnBackendDescriptorType_t type;
  std::map<Attribute, Shape> integers;  // enumerations and pointers too
  std::map<Attribute, double> factors;
  std::map<Attribute, std::shared_ptr<const Recorded>> children;  // the first of each
  Bytes workspace_bytes = 0;                                      // of a finalized configuration

  std::int64_t integer(Attribute attribute) const { return integers.at(attribute).at(0); }
  const Recorded& child(Attribute attribute) const { return *children.at(attribute); }
};

// A tensor of the legacy calls.
View view_of(cudnnTensorDescriptor_t descriptor, const void* data);

// A tensor of a graph; nullopt after a breach.
std::optional<View> bound_view(const Recorded& tensor, const Recorded& pack);

enum Role { image, filter, feature_map };
cudnnStatus_t convolve(const std::array<View, 3>& views, Role result, const Recorded& geometry,
                       double alpha, double beta, cudaStream_t stream);

// Checks and computes a convolution operation with the tensors of a variant pack.
cudnnStatus_t execute_convolution(const Recorded& operation, const Recorded& pack,
                                  cudaStream_t stream);

// Like execute_convolution, for batch norm.
cudnnStatus_t execute_norm(const Recorded& operation, const Recorded& pack, cudaStream_t stream);

}  // namespace oomlab::fake_cuda
