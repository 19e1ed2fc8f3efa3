#include <algorithm>

#include "kernels/cuda/blend.hpp"
#include "kernels/cuda/legacy_tensor.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/cudnn/op_graph.hpp"
#include "kernels/gpu_profile.hpp"

// These calls are deprecated, but old logs and TensorFlow 1.x speak of their algorithms.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace oomlab {
namespace {

struct LegacyAlgorithm {
  int number;
  std::string name;
  std::vector<EngineNote> notes;  // tensor_core here says only that it has such kernels
};

const std::vector<LegacyAlgorithm>& legacy_algorithms(Pass pass) {
  using enum EngineNote;
  static const std::vector<LegacyAlgorithm> forward{
      {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, "IMPLICIT_GEMM"},
      {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, "IMPLICIT_PRECOMP_GEMM", {tensor_core}},
      {CUDNN_CONVOLUTION_FWD_ALGO_GEMM, "GEMM"},
      {CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, "DIRECT"},
      {CUDNN_CONVOLUTION_FWD_ALGO_FFT, "FFT", {fft}},
      {CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING, "FFT_TILING", {fft}},
      {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, "WINOGRAD", {winograd}},
      {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, "WINOGRAD_NONFUSED", {tensor_core, winograd}}};
  static const std::vector<LegacyAlgorithm> backward_data{
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, "ALGO_0", {nondeterministic}},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, "ALGO_1", {tensor_core}},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, "FFT", {fft}},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING, "FFT_TILING", {fft}},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD, "WINOGRAD", {winograd}},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED,
       "WINOGRAD_NONFUSED",
       {tensor_core, winograd}}};
  static const std::vector<LegacyAlgorithm> backward_filter{
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, "ALGO_0", {nondeterministic}},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, "ALGO_1", {tensor_core}},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, "FFT", {fft}},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, "ALGO_3", {nondeterministic}},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD, "WINOGRAD", {winograd}},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED,
       "WINOGRAD_NONFUSED",
       {tensor_core, winograd}},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING, "FFT_TILING", {fft}}};
  if (pass == Pass::forward) return forward;
  return pass == Pass::backward_data ? backward_data : backward_filter;
}

bool has_tensor_cores_for(DType dtype, int compute_capability) {
  return dtype != DType::f64 && compute_capability >= (dtype == DType::f16 ? volta : ampere);
}

class LegacyConv {
 public:
  LegacyConv(const ConvOp& op, bool tensor_cores, cudnnHandle_t handle)
      : handle_(handle),
        pass_(op.pass),
        blend_(op.dtype),
        image_(describe_legacy_tensor(op.dtype, op.input, strides_of(op.input, op.layout))),
        map_(describe_legacy_tensor(op.dtype, op.output(), strides_of(op.output(), op.layout))) {
    if (op.pad_before != op.pad_after) {
      throw Unsupported(
          "cuDNN's legacy algorithms pad both sides alike; pad the input first, or leave out "
          "--api legacy");
    }
    describe_filter(op);
    describe_geometry(op, tensor_cores);
  }

  // The algorithms' numbers, best first.
  std::vector<int> heuristic() const {
    if (pass_ == Pass::forward) {
      return ask(cudnnGetConvolutionForwardAlgorithm_v7, image_.get(), filter_.get(), map_.get());
    }
    if (pass_ == Pass::backward_data) {
      return ask(cudnnGetConvolutionBackwardDataAlgorithm_v7, filter_.get(), map_.get(),
                 image_.get());
    }
    return ask(cudnnGetConvolutionBackwardFilterAlgorithm_v7, image_.get(), map_.get(),
               filter_.get());
  }

  cudnnStatus_t ask_workspace(int number, std::size_t& bytes) const {
    if (pass_ == Pass::forward) {
      return cudnnGetConvolutionForwardWorkspaceSize(
          handle_, image_.get(), filter_.get(), geometry_.get(), map_.get(),
          static_cast<cudnnConvolutionFwdAlgo_t>(number), &bytes);
    }
    if (pass_ == Pass::backward_data) {
      return cudnnGetConvolutionBackwardDataWorkspaceSize(
          handle_, filter_.get(), map_.get(), geometry_.get(), image_.get(),
          static_cast<cudnnConvolutionBwdDataAlgo_t>(number), &bytes);
    }
    return cudnnGetConvolutionBackwardFilterWorkspaceSize(
        handle_, image_.get(), map_.get(), geometry_.get(), filter_.get(),
        static_cast<cudnnConvolutionBwdFilterAlgo_t>(number), &bytes);
  }

  cudnnStatus_t launch(int number, Bytes workspace_bytes, const Buffers& at) const {
    void* workspace = workspace_bytes == 0 ? nullptr : at[Slot::workspace];
    if (pass_ == Pass::forward) {
      return cudnnConvolutionForward(handle_, blend_.one, image_.get(), at[Slot::x], filter_.get(),
                                     at[Slot::w], geometry_.get(),
                                     static_cast<cudnnConvolutionFwdAlgo_t>(number), workspace,
                                     workspace_bytes, blend_.zero, map_.get(), at[Slot::y]);
    }
    if (pass_ == Pass::backward_data) {
      return cudnnConvolutionBackwardData(
          handle_, blend_.one, filter_.get(), at[Slot::w], map_.get(), at[Slot::dy],
          geometry_.get(), static_cast<cudnnConvolutionBwdDataAlgo_t>(number), workspace,
          workspace_bytes, blend_.zero, image_.get(), at[Slot::dx]);
    }
    return cudnnConvolutionBackwardFilter(
        handle_, blend_.one, image_.get(), at[Slot::x], map_.get(), at[Slot::dy], geometry_.get(),
        static_cast<cudnnConvolutionBwdFilterAlgo_t>(number), workspace, workspace_bytes,
        blend_.zero, filter_.get(), at[Slot::dw]);
  }

 private:
  void describe_filter(const ConvOp& op) {
    cudnnFilterDescriptor_t created = nullptr;
    check_cudnn(cudnnCreateFilterDescriptor(&created), "create a filter descriptor");
    filter_.reset(created);
    const std::vector<int> dimensions = legacy_integers(op.filter());
    check_cudnn(cudnnSetFilterNdDescriptor(
                    created, cudnn_type_of(op.dtype),
                    op.layout == Layout::nhwc ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                    static_cast<int>(dimensions.size()), dimensions.data()),
                "describe a filter of this shape");
  }

  void describe_geometry(const ConvOp& op, bool tensor_cores) {
    cudnnConvolutionDescriptor_t created = nullptr;
    check_cudnn(cudnnCreateConvolutionDescriptor(&created), "create a convolution descriptor");
    geometry_.reset(created);
    check_cudnn(
        cudnnSetConvolutionNdDescriptor(
            created, static_cast<int>(op.kernel.size()), legacy_integers(op.pad_before).data(),
            legacy_integers(op.stride).data(), legacy_integers(op.dilation).data(),
            CUDNN_CROSS_CORRELATION, cudnn_type_of(accumulator_of(op.dtype))),
        "describe this stride, padding and dilation");
    check_cudnn(cudnnSetConvolutionGroupCount(created, static_cast<int>(op.groups)),
                "set the groups");
    // The default allows TF32, which an algorithm without the note must not use.
    cudnnMathType_t math = tensor_cores ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH;
    if (op.dtype == DType::f32) math = tensor_cores ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH;
    check_cudnn(cudnnSetConvolutionMathType(created, math), "choose the arithmetic");
  }

  template <typename First, typename Second, typename Result, typename Listed>
  std::vector<int> ask(cudnnStatus_t (*query)(cudnnHandle_t, First, Second,
                                              cudnnConvolutionDescriptor_t, Result, int, int*,
                                              Listed*),
                       First first, Second second, Result result) const {
    // An algorithm may come twice, with and without tensor cores.
    std::vector<Listed> listed(2 * legacy_algorithms(pass_).size());
    int count = 0;
    const cudnnStatus_t status = query(handle_, first, second, geometry_.get(), result,
                                       static_cast<int>(listed.size()), &count, listed.data());
    if (status == CUDNN_STATUS_NOT_SUPPORTED) return {};
    check_cudnn(status, "rank its legacy algorithms");
    listed.resize(count);
    std::vector<int> numbers;
    for (const Listed& entry : listed) {
      if (entry.status == CUDNN_STATUS_SUCCESS) numbers.push_back(entry.algo);
    }
    return numbers;
  }

  cudnnHandle_t handle_;
  Pass pass_;
  Blend blend_;
  LegacyTensor image_, map_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> filter_;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> geometry_;
};

Engine legacy_engine(const LegacyAlgorithm& algorithm, DType dtype, const CardHandles& card) {
  Engine engine{.name = algorithm.name, .notes = algorithm.notes};
  if (!has_tensor_cores_for(dtype, card.compute_capability)) {
    std::erase(engine.notes, EngineNote::tensor_core);
  }
  return engine;
}

class LegacyConvPlan final : public Plan {
 public:
  LegacyConvPlan(const ConvOp& op, const LegacyAlgorithm& algorithm, const CardHandles& card)
      : conv_(op, legacy_engine(algorithm, op.dtype, card).has(EngineNote::tensor_core),
              card.cudnn),
        number_(algorithm.number),
        run_action_("run " + algorithm.name) {
    std::size_t bytes = 0;
    check_cudnn(conv_.ask_workspace(number_, bytes), "use " + algorithm.name);
    workspace_bytes = bytes;
    alignment = graph_alignment;
  }

  void launch(const Buffers& buffers) const override {
    check_cudnn(conv_.launch(number_, workspace_bytes, buffers), run_action_);
  }

 private:
  LegacyConv conv_;
  int number_;
  std::string run_action_;
};

}  // namespace

std::unique_ptr<Plan> make_legacy_plan(const ConvOp& op, const std::string& engine,
                                       const CardHandles& card) {
  const std::vector<LegacyAlgorithm>& algorithms = legacy_algorithms(op.pass);
  const auto found = std::ranges::find(algorithms, engine, &LegacyAlgorithm::name);
  if (found == algorithms.end()) {
    throw Unsupported("'{}' is neither an engine of cuDNN nor a legacy algorithm of {}", engine,
                      describe(op));
  }
  return std::make_unique<LegacyConvPlan>(op, *found, card);
}

std::vector<Engine> legacy_conv_engines(const ConvOp& op, const CardHandles& card) {
  const std::vector<int> best_first =
      LegacyConv(op, has_tensor_cores_for(op.dtype, card.compute_capability), card.cudnn)
          .heuristic();
  const auto place_of = [&](const LegacyAlgorithm& algorithm) {
    return std::ranges::find(best_first, algorithm.number);
  };
  std::vector<LegacyAlgorithm> algorithms = legacy_algorithms(op.pass);
  std::ranges::sort(algorithms, {}, [&](const LegacyAlgorithm& algorithm) {
    return std::pair(place_of(algorithm), algorithm.number);
  });

  std::vector<Engine> engines;
  std::string reason;
  for (const LegacyAlgorithm& algorithm : algorithms) {
    try {
      Engine engine = legacy_engine(algorithm, op.dtype, card);
      engine.workspace_bytes = LegacyConvPlan(op, algorithm, card).workspace_bytes;
      if (place_of(algorithm) != best_first.end())
        engine.rank = static_cast<int>(engines.size()) + 1;
      engines.push_back(std::move(engine));
    } catch (const Unsupported& refusal) {
      if (reason.empty()) reason = refusal.what();
    }
  }
  if (engines.empty())
    throw Unsupported("no legacy algorithm supports this {}: {}", describe(op), reason);
  return engines;
}

}  // namespace oomlab

#pragma GCC diagnostic pop
