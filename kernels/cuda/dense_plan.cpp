#include <algorithm>

#include "kernels/cuda/blend.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/cudnn/engine_lists.hpp"
#include "kernels/gpu_profile.hpp"

namespace oomlab {
namespace {

using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Algorithm = cublasLtMatmulHeuristicResult_t;

// What NVIDIA recommends for its largest cards.
constexpr Bytes most_dense_workspace = 32_MiB;
constexpr int offered_algorithms = 16;
// The limits of the search for all algorithms.
constexpr Bytes most_searched_workspace = 1_GiB;
constexpr int searched_algorithms = 64;

// An algorithm's settings do not say whether the product allows TF32, so its name does.
constexpr std::string_view tf32_prefix = "tf32_";

cudaDataType cuda_type_of(DType dtype) {
  if (dtype == DType::f16) return CUDA_R_16F;
  if (dtype == DType::bf16) return CUDA_R_16BF;
  return dtype == DType::f64 ? CUDA_R_64F : CUDA_R_32F;
}

template <typename Value>
Value setting_of(const Algorithm& algorithm, cublasLtMatmulAlgoConfigAttributes_t attribute) {
  Value value{};
  std::size_t written = 0;
  check_cublas(cublasLtMatmulAlgoConfigGetAttribute(&algorithm.algo, attribute, &value,
                                                    sizeof value, &written),
               "read an algorithm's settings");
  return value;
}

// "algo21{tile=15,stages=12}": every setting that is not zero, so the name means the same kernel
// in every run.
std::string algorithm_name(const Algorithm& algorithm) {
  std::string settings;
  const auto add = [&](std::string_view name, std::int64_t value) {
    if (value != 0) settings += fmt::format("{}{}={}", settings.empty() ? "" : ",", name, value);
  };
  add("tile", setting_of<std::uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID));
  add("stages", setting_of<std::uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_STAGES_ID));
  add("split", setting_of<std::int32_t>(algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM));
  add("reduction", setting_of<std::uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME));
  add("swizzle", setting_of<std::uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING));
  add("custom", setting_of<std::uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION));
  add("inner", setting_of<std::uint16_t>(algorithm, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID));
  add("cluster", setting_of<std::uint16_t>(algorithm, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID));
  return fmt::format("algo{}{{{}}}", setting_of<std::int32_t>(algorithm, CUBLASLT_ALGO_CONFIG_ID),
                     settings);
}

Engine describe_algorithm(const Algorithm& algorithm, DType dtype) {
  Engine engine{algorithm_name(algorithm), algorithm.workspaceSize};
  std::uint64_t arithmetic = 0;
  std::size_t written = 0;
  // A note is not worth losing the algorithm for.
  if (cublasLtMatmulAlgoCapGetAttribute(&algorithm.algo, CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS,
                                        &arithmetic, sizeof arithmetic,
                                        &written) == CUBLAS_STATUS_SUCCESS &&
      (arithmetic & CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK) != 0) {
    engine.notes.push_back(EngineNote::tensor_core);
  }
  const auto scheme = setting_of<std::uint32_t>(algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME);
  if (dtype != accumulator_of(dtype) && (scheme == CUBLASLT_REDUCTION_SCHEME_INPLACE ||
                                         scheme == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE)) {
    engine.notes.push_back(EngineNote::reduced_precision_reduction);
  }
  return engine;
}

// cuBLASLt's matrices are column-major, so it sees each of ours transposed. It therefore computes
// the transposed result, from the factors in the opposite order.
class Matmul {
 public:
  Matmul(const DenseOp& op, bool tf32, const CardHandles& card)
      : card_(card), blend_(op.dtype), slots_(slots_of(op.pass)) {
    cublasLtMatmulDesc_t created = nullptr;
    const cublasComputeType_t single = tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    check_cublas(
        cublasLtMatmulDescCreate(&created, op.dtype == DType::f64 ? CUBLAS_COMPUTE_64F : single,
                                 cuda_type_of(accumulator_of(op.dtype))),
        "describe a product");
    product_.reset(created);
    if (op.pass == Pass::backward_data) transpose(CUBLASLT_MATMUL_DESC_TRANSA);
    if (op.pass == Pass::backward_filter) transpose(CUBLASLT_MATMUL_DESC_TRANSB);
    for (const Operand& operand : operands_of(op)) {
      cublasLtMatrixLayout_t layout = nullptr;
      check_cublas(cublasLtMatrixLayoutCreate(&layout, cuda_type_of(op.dtype), operand.shape[1],
                                              operand.shape[0], operand.shape[1]),
                   "describe a matrix");
      layouts_.at(std::ranges::find(slots_, operand.slot) - slots_.begin()).reset(layout);
    }
  }

  // Best first.
  std::vector<Algorithm> heuristic(Bytes most_workspace, int most = offered_algorithms) const {
    cublasLtMatmulPreference_t created = nullptr;
    check_cublas(cublasLtMatmulPreferenceCreate(&created), "create a preference");
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference(created);
    check_cublas(
        cublasLtMatmulPreferenceSetAttribute(created, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                             &most_workspace, sizeof most_workspace),
        "limit the workspace");
    std::vector<Algorithm> algorithms(most);
    int count = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        card_.cublas, product_.get(), layouts_[0].get(), layouts_[1].get(), layouts_[2].get(),
        layouts_[2].get(), created, static_cast<int>(algorithms.size()), algorithms.data(), &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return {};
    check_cublas(status, "list algorithms");
    algorithms.resize(count);
    std::erase_if(algorithms,
                  [](const Algorithm& listed) { return listed.state != CUBLAS_STATUS_SUCCESS; });
    return algorithms;
  }

  // The heuristic's list, then its list for a program with no workspace to give.
  std::vector<Algorithm> offered() const {
    std::vector<Algorithm> algorithms = heuristic(most_dense_workspace);
    std::ranges::copy(heuristic(0), std::back_inserter(algorithms));
    return algorithms;
  }

  // Starts with the offered ones, and may repeat them.
  std::vector<Algorithm> all() const {
    std::vector<Algorithm> algorithms = offered();
    std::ranges::copy(heuristic(most_searched_workspace, searched_algorithms),
                      std::back_inserter(algorithms));
    return algorithms;
  }

  cublasStatus_t launch(const Algorithm& algorithm, const Buffers& buffers) const {
    void* result = buffers[slots_[2]];
    return cublasLtMatmul(card_.cublas, product_.get(), blend_.one, buffers[slots_[0]],
                          layouts_[0].get(), buffers[slots_[1]], layouts_[1].get(), blend_.zero,
                          result, layouts_[2].get(), result, layouts_[2].get(), &algorithm.algo,
                          algorithm.workspaceSize == 0 ? nullptr : buffers[Slot::workspace],
                          algorithm.workspaceSize, card_.stream);
  }

 private:
  // cuBLASLt's A, B and result.
  static std::array<Slot, 3> slots_of(Pass pass) {
    if (pass == Pass::forward) return {Slot::w, Slot::x, Slot::y};
    if (pass == Pass::backward_data) return {Slot::w, Slot::dy, Slot::dx};
    return {Slot::dy, Slot::x, Slot::dw};
  }

  void transpose(cublasLtMatmulDescAttributes_t factor) {
    const std::int32_t operation = CUBLAS_OP_T;
    check_cublas(
        cublasLtMatmulDescSetAttribute(product_.get(), factor, &operation, sizeof operation),
        "transpose a factor");
  }

  CardHandles card_;
  Blend blend_;
  std::array<Slot, 3> slots_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> product_;
  std::array<MatrixLayout, 3> layouts_;
};

bool asks_for_tf32(const DenseOp& op, const std::string& engine) {
  return op.dtype == DType::f32 && engine.starts_with(tf32_prefix);
}

// The algorithms that are not offered, without ranks. Those with TF32 come last, best first.
void append_other_algorithms(std::vector<Engine>& engines, const DenseOp& op,
                             const CardHandles& card) {
  for (const Algorithm& algorithm : Matmul(op, false, card).all()) {
    append_new_engines(engines, {describe_algorithm(algorithm, op.dtype)});
  }
  if (op.dtype != DType::f32 || card.compute_capability < ampere) return;
  for (const Algorithm& algorithm : Matmul(op, true, card).all()) {
    Engine engine = describe_algorithm(algorithm, op.dtype);
    engine.name.insert(0, tf32_prefix);
    if (engine.has(EngineNote::tensor_core)) append_new_engines(engines, {std::move(engine)});
  }
}

class DensePlan final : public Plan {
 public:
  DensePlan(const DenseOp& op, const std::string& engine, const CardHandles& card)
      : matmul_(op, asks_for_tf32(op, engine), card), run_action_("run " + engine) {
    const std::string name = engine.substr(asks_for_tf32(op, engine) ? tf32_prefix.size() : 0);
    const std::vector<Algorithm> algorithms = matmul_.all();
    const auto found = std::ranges::find(algorithms, name, algorithm_name);
    if (found == algorithms.end()) {
      throw Unsupported("cuBLASLt does not offer '{}' for this {}", engine, describe(op));
    }
    algorithm_ = *found;
    workspace_bytes = algorithm_.workspaceSize;
    alignment = tensor_alignment;  // The heuristic assumes it.
  }

  void launch(const Buffers& buffers) const override {
    check_cublas(matmul_.launch(algorithm_, buffers), run_action_);
  }

 private:
  Matmul matmul_;
  Algorithm algorithm_{};
  std::string run_action_;
};

}  // namespace

std::unique_ptr<Plan> make_plan(const DenseOp& op, const std::string& engine,
                                const CardHandles& card) {
  return std::make_unique<DensePlan>(op, engine, card);
}

std::vector<Engine> dense_engines(const DenseOp& op, EngineScope scope, const CardHandles& card) {
  std::vector<Engine> engines;
  for (const Algorithm& algorithm : Matmul(op, false, card).offered()) {
    append_new_engines(engines, {describe_algorithm(algorithm, op.dtype)});
  }
  if (engines.empty()) {
    throw Unsupported("cuBLASLt offers no algorithm for {} of {} by {} in {}", describe(op),
                      format_shape({op.batch, op.features}), format_shape({op.features, op.units}),
                      name_of(op.dtype));
  }
  if (scope == EngineScope::fallback) {
    std::erase_if(engines, [](const Engine& engine) { return engine.workspace_bytes != 0; });
  }
  engines = ranked(std::move(engines), scope);
  if (scope == EngineScope::all) append_other_algorithms(engines, op, card);
  return engines;
}

}  // namespace oomlab
