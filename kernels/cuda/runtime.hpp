#pragma once

#include <string_view>

#include <cuda_runtime_api.h>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "kernels/cudnn/owned.hpp"

namespace oomlab {

// An error that is not sticky would otherwise be reported by the next kernel launch.
inline void clear_last_cuda_error() { static_cast<void>(cudaGetLastError()); }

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

}  // namespace oomlab
