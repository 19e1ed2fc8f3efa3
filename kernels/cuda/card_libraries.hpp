#pragma once

#include <string_view>

#include <cublasLt.h>
#include <cudnn.h>

#include "kernels/cuda/runtime.hpp"
#include "kernels/cudnn/backend.hpp"

namespace oomlab {

// A live card's libraries, all bound to one stream.
struct CardHandles {
  cudaStream_t stream;
  cudnnHandle_t cudnn;
  cublasLtHandle_t cublas;
  int compute_capability;
};

using CudnnHandle = Owned<cudnnHandle_t, cudnnDestroy>;
using CublasHandle = Owned<cublasLtHandle_t, cublasLtDestroy>;

// Both are for the current card.
CudnnHandle make_cudnn_handle(cudaStream_t stream);
CublasHandle make_cublas_handle();

// Like check_cudnn.
void check_cublas(cublasStatus_t status, std::string_view action);

}  // namespace oomlab
