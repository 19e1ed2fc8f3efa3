#pragma once

#include <functional>
#include <vector>

#include "kernels/device.hpp"
#include "kernels/kernel_code.hpp"

// Compiles a function for each vector width, to be chosen when the module loads.
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define OOMLAB_EVERY_VECTOR_WIDTH \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define OOMLAB_EVERY_VECTOR_WIDTH
#endif

namespace oomlab {

using Runner = std::function<void(const Buffers&)>;

// Is shown one engine, and returns whether it wants the next. `prepare` generates the engine's
// code, and may be called only during the visit.
using EngineVisitor = std::function<bool(const Engine&, const std::function<Runner()>& prepare)>;

// The implementations of an op for one choice of tensor formats, best first.
struct EngineFamily {
  enum class Use {
    direct,  // works on the activations where they lie
    staged,  // copies them to another format in the workspace
    extra,   // listed only in EngineScope::all
  };

  Use use = Use::direct;
  std::function<void(const EngineVisitor&)> visit;
};

// In the order expected to be fastest.
using EngineFamilies = std::vector<EngineFamily>;

EngineFamilies families_of(const ConvOp& op);
EngineFamilies families_of(const BatchNormOp& op);
EngineFamilies families_of(const DenseOp& op);
EngineFamilies families_of(const BiasOp& op);
EngineFamilies families_of(const TransposeOp& op);
EngineFamilies families_of(const PadOp& op);
EngineFamilies families_of(const SpaceToBatchOp& op);
EngineFamilies families_of(const FillOp& op);

// These have one engine.
Runner runner_of(const MapOp& op);
Runner runner_of(const SumOp& op);
Runner runner_of(const PoolOp& op);
Runner runner_of(const ResizeOp& op);
Runner runner_of(const LayerNormOp& op);
Runner runner_of(const SoftmaxOp& op);
Runner runner_of(const LikelihoodOp& op);

// Convolving by gemm first unrolls the input, and loses to a direct method unless this holds.
bool gemm_suits(const ConvOp& op);

// Batch norm of f32 with channels first, which oneDNN does not vectorise for the CPU at hand.
void batch_norm_planes(const BatchNormOp& op, const Buffers& buffers);

// Batch norm of f32 with channels last or small planes, for an op that `strips_suit`.
bool strips_suit(const BatchNormOp& op);
void batch_norm_strips(const BatchNormOp& op, const Buffers& buffers);

// A family of one engine of our own, without workspace.
EngineFamily own_family(const std::string& name, const Runner& runner);

// Throws Unsupported as Device::engines does.
std::vector<Engine> list_cpu_engines(const Op& op, EngineScope scope);
Runner prepare_cpu_engine(const Op& op, const Engine& engine);

// Below this, waking the other threads costs more than they save.
inline constexpr std::int64_t elements_worth_threads = 32'768;

}  // namespace oomlab
