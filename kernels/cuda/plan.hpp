#pragma once

#include <array>
#include <memory>
#include <vector>

#include <cublasLt.h>
#include <cudnn.h>

#include "kernels/device.hpp"

namespace oomlab {

// A live card's libraries, all bound to one stream.
struct CardHandles {
  cudaStream_t stream;
  cudnnHandle_t cudnn;
  cublasLtHandle_t cublas;
  int compute_capability;
};

// One engine of one op, ready to be queued any number of times. It must not outlive the handles.
class Plan {
 public:
  virtual ~Plan() = default;

  // The operands' and the workspace's pointers have been checked.
  virtual void launch(const Buffers& buffers) const = 0;

  Bytes workspace_bytes = 0;
  Bytes reserve_bytes = 0;
  Bytes alignment = 1;  // that the library was promised for the operands
};

// Each throws Unsupported if the op has no engine of that name.
std::unique_ptr<Plan> make_plan(const ConvOp& op, const std::string& engine,
                                const CardHandles& card);
std::unique_ptr<Plan> make_plan(const BatchNormOp& op, const std::string& engine,
                                const CardHandles& card);
std::unique_ptr<Plan> make_plan(const DenseOp& op, const std::string& engine,
                                const CardHandles& card);
std::unique_ptr<Plan> make_plan(const TransposeOp& op, const std::string& engine,
                                const CardHandles& card);

// make_plan chooses these by the engine's name.
std::unique_ptr<Plan> make_legacy_plan(const ConvOp& op, const std::string& engine,
                                       const CardHandles& card);
std::unique_ptr<Plan> make_graph_plan(const BatchNormOp& op, const std::string& engine,
                                      const CardHandles& card);

// `variant` is that of launch_own_kernel.
std::unique_ptr<Plan> make_own_plan(const Op& op, std::size_t variant, cudaStream_t stream);

std::vector<Engine> legacy_conv_engines(const ConvOp& op, const CardHandles& card);
std::vector<Engine> transpose_engines(const TransposeOp& op, EngineScope scope,
                                      const CardHandles& card);
std::vector<Engine> batch_norm_engines(const BatchNormOp& op, EngineScope scope,
                                       const CardHandles& card);
std::vector<Engine> dense_engines(const DenseOp& op, EngineScope scope, const CardHandles& card);

// Like check_cudnn.
void check_cublas(cublasStatus_t status, std::string_view action);

// The factors of `output = one * result + zero * output`. The libraries take them without a type,
// and read doubles for f64 data and floats for any other.
struct Blend {
  explicit Blend(DType dtype)
      : one(dtype == DType::f64 ? static_cast<const void*>(&doubles[1]) : &floats[1]),
        zero(dtype == DType::f64 ? static_cast<const void*>(doubles.data()) : floats.data()) {}

  static constexpr std::array floats{0.0F, 1.0F};
  static constexpr std::array doubles{0.0, 1.0};
  const void* one;
  const void* zero;
};

}  // namespace oomlab
