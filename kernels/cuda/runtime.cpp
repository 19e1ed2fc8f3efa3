#include "kernels/cuda/runtime.hpp"

#include <algorithm>

namespace oomlab {
namespace {

// An error that is not sticky would otherwise be reported by the next kernel launch.
void clear_last_cuda_error() { static_cast<void>(cudaGetLastError()); }

}  // namespace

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

std::optional<Address> CudaMemory::reserve(Bytes bytes) {
  select_card(index_);
  void* region = nullptr;
  // cudaMalloc answers a request for nothing with a null pointer.
  const cudaError_t status = cudaMalloc(&region, std::max<Bytes>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    clear_last_cuda_error();
    return std::nullopt;
  }
  check_cuda(status, "allocate");
  return reinterpret_cast<Address>(region);
}

void CudaMemory::release(Address region, Bytes /*bytes*/) noexcept {
  // This fails only after a sticky error, which the next checked call reports.
  if (cudaSetDevice(index_) != cudaSuccess ||
      cudaFree(reinterpret_cast<void*>(region)) != cudaSuccess) {
    clear_last_cuda_error();
  }
}

}  // namespace oomlab
