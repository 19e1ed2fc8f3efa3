#include "kernels/cudnn/op_graph.hpp"

#include <algorithm>
#include <array>

namespace oomlab {
namespace {

std::int64_t uid_of(Slot slot) { return static_cast<std::int64_t>(slot) + 1; }
std::int64_t uid_of_constant(std::size_t index) {
  return uid_of(Slot::workspace) + 1 + static_cast<std::int64_t>(index);
}

BackendDescriptor graph_tensor(std::int64_t uid, DType dtype, const Shape& logical, Layout layout,
                               bool by_value) {
  BackendDescriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type_of(dtype));
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, logical);
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, strides_of(logical, layout));
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, uid);
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, static_cast<std::int64_t>(graph_alignment));
  if (by_value) tensor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
  tensor.finalize("describe a tensor of this shape");
  return tensor;
}

// cuDNN gives no count of knobs in advance, and each spare descriptor costs time.
std::vector<BackendDescriptor> knobs_of(const BackendDescriptor& config) {
  constexpr std::size_t usual = 12;
  constexpr std::size_t most = 128;
  const auto read = [&](std::size_t room) {
    return config.children(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                           room);
  };
  std::vector<BackendDescriptor> knobs = read(usual);
  return knobs.size() < usual ? std::move(knobs) : read(most);
}

std::vector<EngineNote> notes_of(const BackendDescriptor& engine) {
  static constexpr std::array<std::pair<int, EngineNote>, 6> numerical{{
      {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, EngineNote::tensor_core},
      {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, EngineNote::down_convert_inputs},
      {CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, EngineNote::reduced_precision_reduction},
      {CUDNN_NUMERICAL_NOTE_FFT, EngineNote::fft},
      {CUDNN_NUMERICAL_NOTE_WINOGRAD, EngineNote::winograd},
      {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, EngineNote::nondeterministic},
  }};
  const auto read = [&](BackendDescriptor::Attribute attribute, BackendDescriptor::Type type) {
    // Integers with room to spare, since a later cuDNN may have notes that this header lacks.
    std::vector<int> values(32);
    values.resize(engine.read(attribute, type, values.size(), values.data()));
    return values;
  };
  std::vector<EngineNote> notes;
  const std::vector<int> given = read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
  for (const auto& [theirs, ours] : numerical) {
    if (std::ranges::count(given, theirs) != 0) notes.push_back(ours);
  }
  if (std::ranges::count(read(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE),
                         CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) != 0) {
    notes.push_back(EngineNote::runtime_compilation);
  }
  return notes;
}

}  // namespace

Bytes EngineConfig::workspace_bytes() const {
  return static_cast<Bytes>(config.integer(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE));
}

Engine EngineConfig::describe() const {
  EngineChoice choice{engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)};
  for (const BackendDescriptor& knob : knobs) {
    int type = 0;
    knob.read(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &type);
    choice.knobs[type] = knob.integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
  }
  return {.name = choice.name(), .workspace_bytes = workspace_bytes(), .notes = notes_of(engine)};
}

OpGraph::OpGraph(cudnnBackendDescriptorType_t operation, const CudnnTarget& target)
    : target_(target), operation_(operation) {}

void OpGraph::add_tensor(BackendDescriptor::Attribute role, Slot slot, DType dtype,
                         const Shape& logical, Layout layout) {
  add_part(role, graph_tensor(uid_of(slot), dtype, logical, layout, false));
  slots_.push_back(slot);
}

void OpGraph::add_constant(BackendDescriptor::Attribute role, const float* value,
                           std::size_t rank) {
  add_part(role, graph_tensor(uid_of_constant(constants_.size()), DType::f32, Shape(rank, 1),
                              Layout::nchw, true));
  constants_.push_back(value);
}

void OpGraph::add_part(BackendDescriptor::Attribute role, BackendDescriptor part) {
  operation_.set(role, parts_.emplace_back(std::move(part)));
}

void OpGraph::finalize(std::string_view what) {
  operation_.finalize(fmt::format("describe this {}", what));
  graph_.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation_);
  if (target_.handle != nullptr) {
    graph_.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, target_.handle);
  }
  graph_.finalize(fmt::format("build a graph of this {}", what));
}

BackendDescriptor OpGraph::bind(const Buffers& buffers, void* workspace) const {
  Shape uids;
  std::vector<const void*> pointers;
  for (const Slot slot : slots_) {
    uids.push_back(uid_of(slot));
    pointers.push_back(buffers[slot]);
  }
  for (std::size_t index = 0; index < constants_.size(); ++index) {
    uids.push_back(uid_of_constant(index));
    pointers.push_back(constants_[index]);
  }
  BackendDescriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.size(),
                 static_cast<const void*>(pointers.data()));
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, uids);
  pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace);
  pack.finalize("bind the tensors");
  return pack;
}

std::vector<Engine> OpGraph::heuristic(cudnnBackendHeurMode_t mode,
                                       std::optional<std::size_t> most) const {
  BackendDescriptor query(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  query.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph_);
  query.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (target_.description != nullptr) {
    query.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *target_.description);
  }
  if (!query.try_finalize()) return {};
  if (!most) {
    most = query.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  }
  std::vector<Engine> engines;
  for (BackendDescriptor& config :
       query.children(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, *most)) {
    std::vector<BackendDescriptor> engine =
        config.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
    engines.push_back(
        EngineConfig{std::move(engine.at(0)), knobs_of(config), std::move(config)}.describe());
  }
  return engines;
}

std::int64_t OpGraph::engine_count() const {
  return graph_.integer(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT);
}

std::optional<EngineConfig> OpGraph::try_configure(const EngineChoice& choice) const {
  return configure(choice, false);
}

EngineConfig OpGraph::configure(const EngineChoice& choice) const {
  return *configure(choice, true);
}

std::optional<EngineConfig> OpGraph::configure(const EngineChoice& choice,
                                               bool must_succeed) const {
  const auto finalize = [&](BackendDescriptor& descriptor) {
    if (!must_succeed) return descriptor.try_finalize();
    descriptor.finalize("use " + choice.name());
    return true;
  };
  EngineConfig made{BackendDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR),
                    {},
                    BackendDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)};
  made.engine.set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph_);
  made.engine.set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, choice.index);
  if (target_.description != nullptr) {
    made.engine.set(CUDNN_ATTR_ENGINE_DEVICEPROP, *target_.description);
  }
  if (!finalize(made.engine)) return std::nullopt;

  for (const auto& [type, value] : choice.knobs) {
    BackendDescriptor& knob = made.knobs.emplace_back(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
    knob.set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, type);
    knob.set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, value);
    if (!finalize(knob)) return std::nullopt;
  }
  made.config.set(CUDNN_ATTR_ENGINECFG_ENGINE, made.engine);
  if (!made.knobs.empty()) made.config.set(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, made.knobs);
  if (!finalize(made.config)) return std::nullopt;
  return made;
}

}  // namespace oomlab
