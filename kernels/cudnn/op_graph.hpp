#pragma once

#include <optional>
#include <vector>

#include "kernels/cudnn/backend.hpp"
#include "kernels/cudnn/engine_choice.hpp"
#include "kernels/device.hpp"

namespace oomlab {

// The alignment promised for every tensor. The frameworks promise the same, and it decides which
// engines are offered.
inline constexpr Bytes graph_alignment = 32;

// The card that cuDNN is asked about: a live one by its handle, or a described one. Set one.
struct CudnnTarget {
  cudnnHandle_t handle = nullptr;
  const BackendDescriptor* description = nullptr;
};

// An engine with its knobs set, together with the descriptors that it was made from.
struct EngineConfig {
  BackendDescriptor engine;
  std::vector<BackendDescriptor> knobs;
  BackendDescriptor config;

  Bytes workspace_bytes() const;
  // Without a rank.
  Engine describe() const;
};

// A graph of one operation of cuDNN. It is given its tensors and settings, finalized, and then
// asked about engines.
class OpGraph {
 public:
  OpGraph(cudnnBackendDescriptorType_t operation, const CudnnTarget& target);

  BackendDescriptor& operation() { return operation_; }
  // Dimensions are logical in either layout.
  void add_tensor(BackendDescriptor::Attribute role, Slot slot, DType dtype, const Shape& logical,
                  Layout layout);
  // A scalar in host memory, which must outlive the graph.
  void add_constant(BackendDescriptor::Attribute role, const float* value, std::size_t rank);
  void add_part(BackendDescriptor::Attribute role, BackendDescriptor part);
  // Throws Unsupported if cuDNN refuses the operation, which `what` names.
  void finalize(std::string_view what);

  // The variant pack of one launch.
  BackendDescriptor bind(const Buffers& buffers, void* workspace) const;

  // What a heuristic offers, best first. Asking for few is much cheaper than asking for all.
  std::vector<Engine> heuristic(cudnnBackendHeurMode_t mode,
                                std::optional<std::size_t> most = std::nullopt) const;

  std::int64_t engine_count() const;

  // nullopt if the engine does not support this op with these knobs.
  std::optional<EngineConfig> try_configure(const EngineChoice& choice) const;
  // Throws Unsupported with cuDNN's reason instead.
  EngineConfig configure(const EngineChoice& choice) const;

 private:
  std::optional<EngineConfig> configure(const EngineChoice& choice, bool must_succeed) const;

  CudnnTarget target_;
  std::vector<Slot> slots_;
  std::vector<const float*> constants_;
  std::vector<BackendDescriptor> parts_;
  BackendDescriptor operation_;
  BackendDescriptor graph_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
};

}  // namespace oomlab
