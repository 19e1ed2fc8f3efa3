#include "kernels/cuda/own/card_launcher.cuh"
#include "kernels/cuda/own/launch.hpp"
#include "kernels/cuda/own/network_dispatch.hpp"

namespace oomlab {

std::optional<cudaError_t> launch_network_kernel(const Op& op, const Buffers& buffers,
                                                 cudaStream_t stream) {
  const StreamLauncher launcher{stream};
  return launch_network_op(op, buffers, launcher);
}

}  // namespace oomlab
