#include <algorithm>

#include "kernels/cuda/blend.hpp"
#include "kernels/cuda/legacy_tensor.hpp"
#include "kernels/cuda/own/transpose_variants.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/cudnn/engine_lists.hpp"

// cudnnTransformTensor is deprecated, but it is what our transposes are measured against.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace oomlab {
namespace {

constexpr std::string_view transform_engine = "cudnnTransformTensor";

// To cuDNN, a transpose is a copy between tensors that differ only in their strides.
class TransformPlan final : public Plan {
 public:
  TransformPlan(const TransposeOp& op, cudnnHandle_t handle) : handle_(handle), blend_(op.dtype) {
    if (op.perm.size() < 2) throw Unsupported("{} needs two axes or more", transform_engine);
    Shape dimensions = op.output();
    Shape from = permuted(strides_of(op.input), op.perm);
    Shape to = strides_of(dimensions);
    // It knows NCHW and NHWC only if the axes come in the order of NCHW, which here is x's.
    if (op.perm.back() == 1) {
      const Shape packed = to;
      for (std::size_t axis = 0; axis < packed.size(); ++axis) to[op.perm[axis]] = packed[axis];
      dimensions = op.input;
      from = strides_of(dimensions);
    }
    while (dimensions.size() < 4) {
      dimensions.push_back(1);
      from.push_back(from.back());
      to.push_back(to.back());
    }
    x_ = describe_legacy_tensor(op.dtype, dimensions, from);
    y_ = describe_legacy_tensor(op.dtype, dimensions, to);
  }

  void launch(const Buffers& buffers) const override {
    check_cudnn(cudnnTransformTensor(handle_, blend_.one, x_.get(), buffers[Slot::x], blend_.zero,
                                     y_.get(), buffers[Slot::y]),
                "transform a tensor");
  }

 private:
  cudnnHandle_t handle_;
  Blend blend_;
  LegacyTensor x_, y_;
};

}  // namespace

std::unique_ptr<Plan> make_plan(const TransposeOp& op, const std::string& engine,
                                const CardHandles& card) {
  if (engine == own_kernel_engine().name) return make_own_plan(op, 0, card.stream);
  if (engine == transform_engine) return std::make_unique<TransformPlan>(op, card.cudnn);
  const std::vector<TransposeVariant> variants = transpose_variants(op);
  const auto found = std::ranges::find(variants, engine, &TransposeVariant::name);
  if (found == variants.end())
    throw Unsupported("this {} has no engine '{}'", describe(op), engine);
  return make_own_plan(op, found - variants.begin(), card.stream);
}

std::vector<Engine> transpose_engines(const TransposeOp& op, EngineScope scope,
                                      const CardHandles& card) {
  std::vector<Engine> engines = ranked({own_kernel_engine()}, scope);
  if (scope != EngineScope::all) return engines;
  if (const std::vector<TransposeVariant> variants = transpose_variants(op); variants.size() > 1) {
    for (const TransposeVariant& variant : variants) engines.push_back({variant.name});
  }
  try {
    const TransformPlan plan(op, card.cudnn);
  } catch (const Unsupported&) {
    return engines;
  }
  engines.push_back({std::string(transform_engine)});
  return engines;
}

}  // namespace oomlab

#pragma GCC diagnostic pop
