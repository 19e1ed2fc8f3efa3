#include "kernels/cuda/runtime.hpp"

namespace oomlab {

void check_cuda(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  clear_last_cuda_error();
  const std::string message = fmt::format("CUDA cannot {}: {} ({})", action,
                                          cudaGetErrorString(status), cudaGetErrorName(status));
  if (status == cudaErrorMemoryAllocation) throw LibraryOutOfMemory("{}", message);
  throw DeviceError("{}", message);
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreate(&event), "create an event");
  return Event(event);
}

void select_card(int index) { check_cuda(cudaSetDevice(index), "use the card"); }

void drain_stream(int index, cudaStream_t stream) noexcept {
  if (cudaSetDevice(index) != cudaSuccess || cudaStreamSynchronize(stream) != cudaSuccess) {
    clear_last_cuda_error();
  }
}

Bytes free_card_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "read the free memory");
  return free;
}

}  // namespace oomlab
