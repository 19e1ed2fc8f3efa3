#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/cuda/card_libraries.hpp"
#include "kernels/device.hpp"

namespace oomlab {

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

}  // namespace oomlab
