#include "kernels/cudnn/conv_graph.hpp"

#include <algorithm>

namespace oomlab {
namespace {

// cuDNN has an operation, with attributes of its own, for each pass.
struct PassAttributes {
  cudnnBackendDescriptorType_t operation;
  std::array<Slot, 3> slots;
  std::array<BackendDescriptor::Attribute, 3> tensors;
  BackendDescriptor::Attribute convolution, alpha, beta;
};

const PassAttributes& attributes_of(Pass pass) {
  static constexpr PassAttributes forward{
      CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
      {Slot::x, Slot::w, Slot::y},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
  static constexpr PassAttributes backward_data{
      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
      {Slot::dx, Slot::w, Slot::dy},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};
  static constexpr PassAttributes backward_filter{
      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
      {Slot::x, Slot::dw, Slot::dy},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};
  if (pass == Pass::forward) return forward;
  return pass == Pass::backward_data ? backward_data : backward_filter;
}

// Dimensions are logical in either layout. The group count follows from the filter's channels.
BackendDescriptor conv_tensor(const ConvOp& op, std::size_t role, const Shape& logical) {
  BackendDescriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type_of(op.dtype));
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, logical);
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, strides_of(logical, op.layout));
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, ConvGraph::uid_of(ConvGraph::slots(op.pass)[role]));
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, static_cast<std::int64_t>(conv_alignment));
  tensor.finalize("describe a tensor of this shape");
  return tensor;
}

BackendDescriptor conv_geometry(const ConvOp& op) {
  BackendDescriptor geometry(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  geometry.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
               cudnn_type_of(accumulator_of(op.dtype)));
  geometry.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION);
  geometry.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(op.kernel));
  geometry.set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, op.pad_before);
  geometry.set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, op.pad_after);
  geometry.set(CUDNN_ATTR_CONVOLUTION_DILATIONS, op.dilation);
  geometry.set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, op.stride);
  geometry.finalize("describe this stride, padding and dilation");
  return geometry;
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

ConvGraph::ConvGraph(const ConvOp& op, const CudnnTarget& target)
    : target_(target),
      tensors_{conv_tensor(op, 0, op.input), conv_tensor(op, 1, op.filter()),
               conv_tensor(op, 2, op.output())},
      convolution_(conv_geometry(op)),
      operation_(attributes_of(op.pass).operation) {
  const PassAttributes& attributes = attributes_of(op.pass);
  for (std::size_t role = 0; role < tensors_.size(); ++role) {
    operation_.set(attributes.tensors[role], tensors_[role]);
  }
  operation_.set(attributes.convolution, convolution_);
  if (op.dtype == DType::f64) {
    operation_.set(attributes.alpha, CUDNN_TYPE_DOUBLE, 1.0);
    operation_.set(attributes.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation_.set(attributes.alpha, CUDNN_TYPE_FLOAT, 1.0F);
    operation_.set(attributes.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  operation_.finalize("describe this convolution");

  graph_.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation_);
  if (target.handle != nullptr) {
    graph_.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, target.handle);
  }
  graph_.finalize("build a graph of this convolution");
}

std::array<Slot, 3> ConvGraph::slots(Pass pass) { return attributes_of(pass).slots; }

std::vector<Engine> ConvGraph::heuristic(cudnnBackendHeurMode_t mode,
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

std::int64_t ConvGraph::engine_count() const {
  return graph_.integer(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT);
}

std::optional<EngineConfig> ConvGraph::try_configure(const EngineChoice& choice) const {
  return configure(choice, false);
}

EngineConfig ConvGraph::configure(const EngineChoice& choice) const {
  return *configure(choice, true);
}

std::optional<EngineConfig> ConvGraph::configure(const EngineChoice& choice,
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
