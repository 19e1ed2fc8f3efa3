#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernels/cudnn/backend.hpp"
#include "kernels/cudnn/engine_choice.hpp"
#include "kernels/device.hpp"

namespace oomlab {

// The alignment promised for every tensor. The frameworks promise the same, and it decides which
// engines are offered.
inline constexpr Bytes conv_alignment = 32;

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

// A convolution as cuDNN's operation graph. Throws Unsupported if cuDNN refuses the shape.
class ConvGraph {
 public:
  ConvGraph(const ConvOp& op, const CudnnTarget& target);

  // The operands that are the image, the filter and the feature map in this pass.
  static std::array<Slot, 3> slots(Pass pass);
  static std::int64_t uid_of(Slot slot) { return static_cast<std::int64_t>(slot) + 1; }

  // What a heuristic offers, best first. Asking for few is much cheaper than asking for all.
  std::vector<Engine> heuristic(cudnnBackendHeurMode_t mode,
                                std::optional<std::size_t> most = std::nullopt) const;

  std::int64_t engine_count() const;

  // nullopt if the engine does not support this convolution with these knobs.
  std::optional<EngineConfig> try_configure(const EngineChoice& choice) const;
  // Throws Unsupported with cuDNN's reason instead.
  EngineConfig configure(const EngineChoice& choice) const;

 private:
  std::optional<EngineConfig> configure(const EngineChoice& choice, bool must_succeed) const;

  CudnnTarget target_;
  std::array<BackendDescriptor, 3> tensors_;
  BackendDescriptor convolution_;
  BackendDescriptor operation_;
  BackendDescriptor graph_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
};

}  // namespace oomlab
