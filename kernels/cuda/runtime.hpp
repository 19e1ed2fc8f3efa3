#pragma once

#include <string_view>

#include <cuda_runtime_api.h>

#include "kernels/cudnn/backend.hpp"
#include "kernels/memory.hpp"

namespace oomlab {

// Clears the runtime's last error, then throws LibraryOutOfMemory or DeviceError. `action`
// completes "CUDA cannot ...".
void check_cuda(cudaError_t status, std::string_view action);

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

Stream make_stream();
Event make_event();

// Makes the card the calling thread's current one.
void select_card(int index);

// Waits for the stream and drops any error, for destructors.
void drain_stream(int index, cudaStream_t stream) noexcept;

// Of the current card.
Bytes free_card_bytes();

class CudaMemory final : public Memory {
 public:
  explicit CudaMemory(int index) : index_(index) {}

  std::optional<Address> reserve(Bytes bytes) override;
  void release(Address region, Bytes bytes) noexcept override;

 private:
  int index_;
};

}  // namespace oomlab
