#include "kernels/cuda/plan.hpp"
#include "kernels/cudnn/conv_graph.hpp"

namespace oomlab {
namespace {

class ConvPlan final : public Plan {
 public:
  ConvPlan(const ConvOp& op, const std::string& engine, cudnnHandle_t handle)
      : handle_(handle),
        slots_(ConvGraph::slots(op.pass)),
        graph_(op, {.handle = handle}),
        config_(graph_.configure(EngineChoice::parse(engine))),
        run_action_("run " + engine) {
    plan_.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
    plan_.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config_.config);
    plan_.finalize("prepare " + engine);
    workspace_bytes = static_cast<Bytes>(plan_.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
    alignment = conv_alignment;
  }

  void launch(const Buffers& buffers) const override {
    std::array<std::int64_t, 3> uids{};
    std::array<void*, 3> pointers{};
    for (std::size_t role = 0; role < slots_.size(); ++role) {
      uids[role] = ConvGraph::uid_of(slots_[role]);
      pointers[role] = buffers[slots_[role]];
    }
    void* workspace = workspace_bytes == 0 ? nullptr : buffers[Slot::workspace];

    BackendDescriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.size(),
                   static_cast<const void*>(pointers.data()));
    pack.set_array(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, uids.size(), uids.data());
    pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace);
    pack.finalize("bind the convolution's tensors");
    check_cudnn(cudnnBackendExecute(handle_, plan_.get(), pack.get()), run_action_);
  }

 private:
  cudnnHandle_t handle_;
  std::array<Slot, 3> slots_;
  ConvGraph graph_;
  EngineConfig config_;
  BackendDescriptor plan_{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
  std::string run_action_;
};

}  // namespace

std::unique_ptr<Plan> make_plan(const ConvOp& op, const std::string& engine,
                                const CardHandles& card) {
  return std::make_unique<ConvPlan>(op, engine, card.cudnn);
}

}  // namespace oomlab
