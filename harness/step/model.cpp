#include "harness/step/model.hpp"

#include <algorithm>

#include "core/lists.hpp"
#include "harness/step/single_pass.hpp"

namespace oomlab {

Model::Model(const Case& subject, std::vector<PlacedLayer> layers, const Target& target,
             Executor& executor)
    : subject_(subject),
      executor_(executor),
      framework_(make_framework(subject, target, executor)),
      math_(executor),
      tape_(executor, math_),
      bench_{subject,
             executor,
             *framework_,
             math_,
             tape_,
             subject.mode == Mode::train || subject.pass.value_or(Pass::forward) != Pass::forward,
             is_network(subject)},
      updater_(bench_) {
  find_stretches(layers);
  if (bench_.is_network && bench_.training) add_losses(layers);
  executor.name_layers(layers);
  outputs_ = outputs_of(layers);
  last_readers_.resize(layers.size());
  values_.resize(layers.size());
  nodes_.reserve(layers.size());
  for (PlacedLayer& layer : layers) {
    const std::size_t index = nodes_.size();
    for (const int source : layer.sources) {
      if (source >= 0) last_readers_[source] = index;
    }
    const Layer* added = layer.kind == LayerKind::mse ? &mse_ : &cross_entropy_;
    nodes_.push_back(
        {index < subject.layers.size() ? &subject.layers[index] : added, std::move(layer)});
  }
}

void Model::add_losses(std::vector<PlacedLayer>& layers) {
  for (const std::size_t index : outputs_of(layers)) {
    const Activation output = layers[index].output;
    if (is_loss(layers[index].kind) || layers[index].sources.empty()) continue;
    const bool has_classes = output.dims.size() > 1 && output.dims[1] > 1;
    PlacedLayer loss =
        place_layer(has_classes ? cross_entropy_ : mse_, {&output, 1}, subject_.dtype);
    loss.name = layers[index].name + "_loss";
    loss.sources = {static_cast<int>(index)};
    layers.push_back(std::move(loss));
  }
}

void Model::find_stretches(const std::vector<PlacedLayer>& layers) {
  if (subject_.checkpoints.empty()) return;
  std::map<std::string_view, std::size_t> cuts;
  for (const std::size_t index : cut_points(layers)) cuts.emplace(layers[index].name, index);
  for (const std::string& name : subject_.checkpoints) {
    const auto cut = cuts.find(name);
    if (cut == cuts.end()) {
      throw InputError(
          "the checkpoint '{}' is not a layer through which all later ones depend on "
          "the earlier ones",
          name);
    }
    add_once(stretch_ends_, cut->second + 1);
  }
  std::ranges::sort(stretch_ends_);
}

void Model::provide_parameters(Node& node) {
  const std::vector<TensorSpec> specs = framework_->parameters_of(node.layer);
  const auto* conv = node.layer.op_if<ConvOp>();
  node.parameters.reserve(specs.size());
  for (const TensorSpec& spec : specs) {
    const bool is_filter = conv != nullptr && node.parameters.empty() && bench_.is_pytorch();
    Value& value = node.parameters.emplace_back(
        packed_value(executor_.provide(spec), is_filter ? conv->filter() : spec.shape, spec.dtype,
                     is_filter ? conv->layout : Layout::nchw));
    if (spec.role != Role::parameter) continue;
    if (bench_.training && subject_.pass != Pass::backward_data) tape_.add_leaf(value);
    if (subject_.mode == Mode::train) updater_.add(value, spec.name);
  }
}

void Model::provide_inputs() {
  executor_.enter(0);
  for (std::size_t index = 0; index <= subject_.more_inputs.size(); ++index) {
    Shape dims = index == 0 ? subject_.input : subject_.more_inputs[index - 1].shape;
    dims.insert(dims.begin(), subject_.batch);
    // As the first layer sees it, so that a 1-D one prints with its height of 1.
    const Shape printed = bench_.is_network || index > 0 ? dims : nodes_.front().layer.input.dims;
    Tensor tensor =
        executor_.provide({index == 0 ? "x" : subject_.more_inputs[index - 1].name, Role::input,
                           stored_shape(printed, subject_.layout), subject_.dtype});
    inputs_.push_back(packed_value(std::move(tensor), dims, subject_.dtype, subject_.layout));
  }
  // A model's input needs no gradient. A layer alone stands for one inside a model.
  const bool is_inner = !bench_.is_network && nodes_.size() == 1;
  if (bench_.training && (is_inner || subject_.pass == Pass::backward_data)) {
    tape_.add_leaf(inputs_.front());
  }
}

void Model::set_up() {
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    executor_.enter(index);
    provide_parameters(nodes_[index]);
  }
  provide_inputs();
}

Value Model::take(int source, bool is_last_use) {
  // A training loop holds on to its batch.
  if (source < 0) return bench_.is_network ? inputs_[~source] : std::move(inputs_[~source]);
  return is_last_use ? std::move(values_[source]) : values_[source];
}

void Model::run_layers(std::size_t first, std::size_t end) {
  for (std::size_t index = first; index < end; ++index) {
    Node& node = nodes_[index];
    const std::vector<int>& sources = node.layer.sources;
    executor_.enter(index);
    Values inputs;
    inputs.reserve(sources.size());
    for (auto source = sources.begin(); source != sources.end(); ++source) {
      inputs.push_back(
          take(*source, *source >= 0 && last_readers_[*source] == index &&
                            std::find(source + 1, sources.end(), *source) == sources.end()));
    }
    values_[index] = apply_layer(bench_, node, std::move(inputs));
  }
  if (executor_.stage() != Stage::recompute) return;
  for (std::size_t index = first; index < end; ++index) nodes_[index].casts.clear();
}

// Keeps only the stretch's input, and runs it again for the backward pass.
void Model::run_stretch(std::size_t first, std::size_t end) {
  const Value entry = first > 0 ? values_[first - 1] : Value();
  tape_.is_recording = false;
  run_layers(first, end);
  tape_.is_recording = true;
  values_[end - 1] = tape_.record_again(std::move(values_[end - 1]), [this, first, end, entry] {
    if (first > 0) values_[first - 1] = entry;
    run_layers(first, end);
    return std::move(values_[end - 1]);
  });
}

Values Model::forward() {
  executor_.enter(Stage::forward);
  tape_.is_recording = bench_.training;
  std::size_t first = 0;
  if (bench_.training && bench_.is_network) {
    for (const std::size_t end : stretch_ends_) run_stretch(std::exchange(first, end), end);
  }
  run_layers(first, nodes_.size());
  for (Node& node : nodes_) node.casts.clear();
  Values outputs;
  outputs.reserve(outputs_.size());
  for (const std::size_t index : outputs_) outputs.push_back(std::move(values_[index]));
  return outputs;
}

void Model::backward(const Values& outputs) {
  executor_.enter(Stage::backward);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const PlacedLayer& layer = nodes_[outputs_[index]].layer;
    executor_.enter(outputs_[index]);
    Tensor dy = provide_output_gradient(executor_, layer, outputs[index].dtype());
    tape_.add_gradient(outputs[index].node,
                       packed_value(std::move(dy), layer.output.dims, outputs[index].dtype(),
                                    layer.output.layout));
  }
  tape_.run_backward();
}

void Model::update() {
  executor_.enter(Stage::update);
  updater_.update();
}

}  // namespace oomlab
