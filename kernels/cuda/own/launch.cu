#include "kernels/cuda/own/card_launcher.cuh"
#include "kernels/cuda/own/dispatch.hpp"
#include "kernels/cuda/own/launch.hpp"

namespace oomlab {

cudaError_t launch_own_kernel(const Op& op, std::size_t variant, const Buffers& buffers,
                              cudaStream_t stream) {
  if (const auto status = launch_network_kernel(op, buffers, stream)) return *status;
  const StreamLauncher launcher{stream};
  return Dispatcher(buffers, launcher).launch(op, variant);
}

}  // namespace oomlab
