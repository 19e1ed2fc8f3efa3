#include "kernels/cuda/plan.hpp"
#include "kernels/cudnn/conv_graph.hpp"
#include "kernels/cudnn/norm_graph.hpp"

namespace oomlab {
namespace {

class GraphPlan final : public Plan {
 public:
  GraphPlan(OpGraph graph, const std::string& engine, cudnnHandle_t handle)
      : handle_(handle),
        graph_(std::move(graph)),
        config_(graph_.configure(EngineChoice::parse(engine))),
        run_action_("run " + engine) {
    plan_.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
    plan_.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config_.config);
    plan_.finalize("prepare " + engine);
    workspace_bytes = static_cast<Bytes>(plan_.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
    alignment = graph_alignment;
  }

  void launch(const Buffers& buffers) const override {
    const BackendDescriptor pack =
        graph_.bind(buffers, workspace_bytes == 0 ? nullptr : buffers[Slot::workspace]);
    check_cudnn(cudnnBackendExecute(handle_, plan_.get(), pack.get()), run_action_);
  }

 private:
  cudnnHandle_t handle_;
  OpGraph graph_;
  EngineConfig config_;
  BackendDescriptor plan_{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
  std::string run_action_;
};

}  // namespace

std::unique_ptr<Plan> make_plan(const ConvOp& op, const std::string& engine,
                                const CardHandles& card) {
  if (!EngineChoice::is_meant_by(engine)) return make_legacy_plan(op, engine, card);
  return std::make_unique<GraphPlan>(conv_graph(op, {card.cudnn}), engine, card.cudnn);
}

std::unique_ptr<Plan> make_graph_plan(const BatchNormOp& op, const std::string& engine,
                                      const CardHandles& card) {
  return std::make_unique<GraphPlan>(norm_graph(op, {card.cudnn}), engine, card.cudnn);
}

}  // namespace oomlab
