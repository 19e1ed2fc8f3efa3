#include "harness/step/single_pass.hpp"

namespace oomlab {
namespace {

Tensor provide(Executor& executor, std::string_view name, Role role, const Shape& shape,
               DType dtype, float low = -1, float high = 1) {
  Tensor tensor = executor.allocate(name, role, shape, dtype);
  executor.fill(tensor, low, high);
  return tensor;
}

}  // namespace

Tensor provide_output_gradient(Executor& executor, const PlacedLayer& layer, DType dtype) {
  // As the op sees it, so that a 1-D one prints with its height of 1.
  const bool is_conv = layer.kind == LayerKind::conv2d;
  const Shape dims = is_conv ? std::get<ConvOp>(layer.op.value()).output() : layer.output.dims;
  return provide(executor, "dy", Role::gradient, stored_shape(dims, layer.output.layout), dtype);
}

void take_request(Executor& executor, const PlacedLayer& layer) {
  executor.enter(Stage::forward);
  executor.allocate_bytes("y", Role::activation, layer.request_bytes, layer.output.dims);
}

void initialise_layers(Executor& executor, Framework& framework,
                       const std::vector<PlacedLayer>& layers) {
  std::vector<LayerState> states;
  states.reserve(layers.size());
  for (const PlacedLayer& layer : layers) {
    executor.enter(states.size());
    framework.initialise(states.emplace_back(LayerState{&layer}));
  }
}

void take_backward_pass(const Case& subject, Executor& executor, Framework& framework,
                        const PlacedLayer& layer, Pass pass) {
  LayerState state{&layer};
  const int slots = subject.mode == Mode::train ? slot_count(subject.optimizer) : 0;
  for (const ParameterSpec& spec : framework.parameters_of(layer)) {
    state.parameters.push_back(
        provide(executor, spec.name, spec.role, spec.shape, spec.dtype, spec.low, spec.high));
    for (int slot = 1; spec.role == Role::parameter && slot <= slots; ++slot) {
      state.slots.push_back(provide(executor, fmt::format("{}_slot{}", spec.name, slot),
                                    Role::optimizer, spec.shape, spec.dtype, 0, 0));
    }
  }
  if (layer.kind == LayerKind::batch_norm ||
      (layer.kind != LayerKind::transpose && pass != Pass::backward_data)) {
    state.x = provide(executor, "x", Role::input, layer.input.stored(), layer.dtype);
  }
  executor.enter(Stage::backward);
  framework.backward(state, provide_output_gradient(executor, layer, layer.dtype), pass);
}

}  // namespace oomlab
