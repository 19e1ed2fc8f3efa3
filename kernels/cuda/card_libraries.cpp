#include "kernels/cuda/card_libraries.hpp"

namespace oomlab {

CudnnHandle make_cudnn_handle(cudaStream_t stream) {
  cudnnHandle_t created = nullptr;
  check_cudnn(cudnnCreate(&created), "start");
  CudnnHandle handle(created);
  check_cudnn(cudnnSetStream(created, stream), "use the stream");
  return handle;
}

CublasHandle make_cublas_handle() {
  cublasLtHandle_t created = nullptr;
  check_cublas(cublasLtCreate(&created), "start");
  return CublasHandle(created);
}

void check_cublas(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message =
      fmt::format("cuBLASLt cannot {}: {}", action, cublasLtGetStatusName(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw LibraryOutOfMemory("{}", message);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
      status == CUBLAS_STATUS_ARCH_MISMATCH) {
    throw Unsupported("{}", message);
  }
  throw LibraryFailure("{}", message);
}

}  // namespace oomlab
