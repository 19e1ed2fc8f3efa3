#include "harness/frameworks/step.hpp"

#include "harness/frameworks/pytorch.hpp"
#include "harness/frameworks/tensorflow.hpp"

namespace oomlab {
namespace {

std::unique_ptr<Framework> make_framework(const Case& subject, const Target& target,
                                          Executor& executor) {
  if (subject.framework == FrameworkKind::none) {
    return std::make_unique<Framework>(subject, target, executor);
  }
  if (subject.framework == FrameworkKind::pytorch) {
    return std::make_unique<PyTorch>(subject, target, executor);
  }
  return std::make_unique<TensorFlow>(subject, target, executor);
}

class Step {
 public:
  Step(const Case& subject, const Target& target, Executor& executor)
      : subject_(subject),
        executor_(executor),
        framework_(make_framework(subject, target, executor)),
        layers_(place_layers(subject)) {
    for (const PlacedLayer& layer : layers_) states_.push_back({&layer});
  }

  void take() {
    if (layers_.front().kind == LayerKind::request) return bare_request(layers_.front());
    for (LayerState& state : states_) {
      executor_.enter(*state.layer);
      if (subject_.pass == Pass::init) {
        framework_->initialise(state);
      } else {
        provide_parameters(state);
      }
    }
    if (subject_.pass == Pass::init) return;
    const bool training = subject_.mode == Mode::train;
    const Pass pass = subject_.pass.value_or(training ? Pass::backward : Pass::forward);
    if (pass == Pass::forward) {
      forward(training);
    } else if (subject_.pass && states_.size() == 1) {
      backward_alone(states_.front(), pass);
    } else {
      backward_after_forward(pass);
    }
  }

 private:
  void bare_request(const PlacedLayer& layer) {
    executor_.enter(layer);
    executor_.allocate_bytes("y", Role::activation, layer.request_bytes, layer.output.dims);
  }

  Tensor provide(std::string_view name, Role role, const Shape& shape, DType dtype, float low = -1,
                 float high = 1) {
    Tensor tensor = executor_.allocate(name, role, shape, dtype);
    executor_.fill(tensor, low, high);
    return tensor;
  }

  Tensor provide_input(const PlacedLayer& layer) {
    return provide("x", Role::input, layer.input.stored(), layer.dtype);
  }

  Tensor provide_output_gradient(const PlacedLayer& layer) {
    return provide("dy", Role::gradient, output_shape(layer), layer.dtype);
  }

  // As the op sees it, so that a 1-D one prints with its height of 1.
  static Shape output_shape(const PlacedLayer& layer) {
    const auto* conv = std::get_if<ConvOp>(&layer.op);
    return conv != nullptr ? stored_shape(conv->output(), conv->layout) : layer.output.stored();
  }

  void provide_parameters(LayerState& state) {
    const int slots = subject_.mode == Mode::train ? slot_count(subject_.optimizer) : 0;
    for (const ParameterSpec& spec : framework_->parameters_of(*state.layer)) {
      state.parameters.push_back(
          provide(spec.name, spec.role, spec.shape, spec.dtype, spec.low, spec.high));
      for (int slot = 1; spec.role == Role::parameter && slot <= slots; ++slot) {
        state.slots.push_back(provide(fmt::format("{}_slot{}", spec.name, slot), Role::optimizer,
                                      spec.shape, spec.dtype, 0, 0));
      }
    }
  }

  Tensor forward(bool training) {
    executor_.enter(layers_.front());
    Tensor flowing = provide_input(layers_.front());
    for (LayerState& state : states_) {
      executor_.enter(*state.layer);
      state.x = std::move(flowing);
      flowing = forward_layer(state, training);
      if (state.layer->bias) framework_->add_bias(state, flowing);
      if (!training || state.layer->kind == LayerKind::transpose) state.x.reset();
    }
    return flowing;
  }

  Tensor forward_layer(LayerState& state, bool training) {
    switch (state.layer->kind) {
      case LayerKind::conv2d:
        return framework_->conv_forward(state);
      case LayerKind::batch_norm:
        return framework_->batch_norm_forward(state, training);
      case LayerKind::dense:
        return framework_->dense(state, Pass::forward, nullptr);
      default:
        return framework_->transpose("y", Role::activation, std::get<TransposeOp>(state.layer->op),
                                     state.x);
    }
  }

  void backward_alone(LayerState& state, Pass pass) {
    const LayerKind kind = state.layer->kind;
    const bool reads_input = kind == LayerKind::batch_norm ||
                             (kind != LayerKind::transpose && pass != Pass::backward_data);
    if (reads_input) state.x = provide_input(*state.layer);
    backward_layer(state, provide_output_gradient(*state.layer), pass);
  }

  void backward_after_forward(Pass pass) {
    const Tensor output = forward(true);
    Tensor flowing = provide_output_gradient(layers_.back());
    for (auto state = states_.rbegin(); state != states_.rend(); ++state) {
      executor_.enter(*state->layer);
      const bool is_first = state + 1 == states_.rend();
      // A network's input needs no gradient. A layer alone stands for one inside a network.
      const Pass wanted = pass == Pass::backward && is_first && states_.size() > 1
                              ? Pass::backward_filter
                          : pass == Pass::backward_filter && !is_first ? Pass::backward
                                                                       : pass;
      flowing = backward_layer(*state, flowing, wanted);
      state->x.reset();
      state->saved.clear();
    }
  }

  // Returns dx, if the pass has one.
  Tensor backward_layer(LayerState& state, const Tensor& dy, Pass pass) {
    const PlacedLayer& layer = *state.layer;
    if (layer.kind == LayerKind::batch_norm) return framework_->batch_norm_backward(state, dy);
    if (const auto* op = std::get_if<TransposeOp>(&layer.op)) {
      return framework_->transpose("dx", Role::gradient,
                                   {op->dtype, op->output(), inverse_permutation(op->perm)}, dy);
    }
    const bool is_conv = layer.kind == LayerKind::conv2d;
    Tensor dx;
    if (pass != Pass::backward_filter) {
      dx = is_conv ? framework_->conv_backward_data(state, dy)
                   : framework_->dense(state, Pass::backward_data, dy);
    }
    if (pass != Pass::backward_data) {
      state.gradients.push_back(is_conv ? framework_->conv_backward_filter(state, dy)
                                        : framework_->dense(state, Pass::backward_filter, dy));
      if (layer.bias) state.gradients.push_back(framework_->bias_gradient(state, dy));
    }
    return dx;
  }

  const Case& subject_;
  Executor& executor_;
  std::unique_ptr<Framework> framework_;
  std::vector<PlacedLayer> layers_;
  std::vector<LayerState> states_;
};

}  // namespace

void take_step(const Case& subject, const Target& target, Executor& executor) {
  Step(subject, target, executor).take();
}

}  // namespace oomlab
