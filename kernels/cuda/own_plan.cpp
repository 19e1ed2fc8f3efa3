#include "kernels/cuda/own/launch.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/cuda/runtime.hpp"

namespace oomlab {
namespace {

class OwnKernelPlan final : public Plan {
 public:
  OwnKernelPlan(Op op, std::size_t variant, cudaStream_t stream)
      : op_(std::move(op)), variant_(variant), stream_(stream) {}

  void launch(const Buffers& buffers) const override {
    const cudaError_t status = launch_own_kernel(op_, variant_, buffers, stream_);
    if (status != cudaSuccess) check_cuda(status, "launch " + describe(op_));
  }

 private:
  Op op_;
  std::size_t variant_;
  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<Plan> make_own_plan(const Op& op, std::size_t variant, cudaStream_t stream) {
  return std::make_unique<OwnKernelPlan>(op, variant, stream);
}

}  // namespace oomlab
