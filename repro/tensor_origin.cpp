#include "repro/tensor_origin.hpp"

#include <algorithm>

#include "core/case.hpp"

namespace oomlab {
namespace {

bool mentions(const Incident& incident, std::initializer_list<std::string_view> words) {
  const std::string name = lower(incident.node + " " + incident.op);
  return std::ranges::any_of(words, [&](std::string_view word) { return contains(name, word); });
}

// [kernel..., C, K], with a small square kernel.
bool looks_like_filter(const Shape& shape) {
  constexpr std::int64_t largest_kernel = 11;
  return shape.size() >= 4 && shape[0] == shape[1] && shape[0] <= largest_kernel &&
         shape.back() > largest_kernel && (shape[0] > 1 || shape[2] != shape[3]);
}

// A dense layer's backward pass has two products: [batch, features] and [features, units].
bool is_weight_gradient(const Incident& incident, const LogContext& context) {
  if (mentions(incident, {"backpropfilter"})) return looks_like_filter(*incident.shape);
  if (!mentions(incident, {"matmul"}) || !mentions(incident, {"grad"}) ||
      incident.shape->size() != 2) {
    return false;
  }
  const std::int64_t rows = incident.shape->front();
  if (rows == context.stated_batch) return false;
  constexpr std::int64_t unusual_batch = 2048;
  return incident.node.ends_with("_1") || (rows > unusual_batch && rows >= incident.shape->back());
}

}  // namespace

bool looks_like_converted_filter(const Incident& incident, const LogContext& context) {
  constexpr std::int64_t fewest_channels = 16;
  const Shape& shape = *incident.shape;
  return shape.size() == 4 && shape[2] == 3 && shape[3] == 3 && shape[0] >= fewest_channels &&
         shape[1] >= fewest_channels && shape[0] != context.stated_batch &&
         (mentions(incident, {"conv"}) || incident.node.empty()) &&
         !mentions(incident, {"norm", "pool"});
}

bool is_initialisation(const Incident& incident) {
  if (incident.moves_weights) return true;
  // A random tensor that no variable's name claims is data, unless it has a filter's shape.
  if (incident.node.empty() && incident.shape && incident.shape->size() >= 4 &&
      !looks_like_filter(*incident.shape))
    return false;
  if (mentions(incident, {"dropout", "noise", "grad", "apply", "update"})) return false;
  if (mentions(incident, {"initializer", "assign", "truncatednormal", "randomuniform",
                          "randomstandardnormal", "randomnormal", "restorev2"})) {
    return true;
  }
  const bool makes_constant =
      incident.op == "Const" || incident.op == "Fill" || incident.op == "ZerosLike";
  return makes_constant && (incident.op == "Const" || !named_optimizer(incident).empty());
}

std::string named_optimizer(const Incident& incident) {
  for (const Optimizer optimizer : {Optimizer::adamw, Optimizer::adam, Optimizer::momentum,
                                    Optimizer::rmsprop, Optimizer::adagrad}) {
    if (mentions(incident, {name_of(optimizer)})) return name_of(optimizer);
  }
  return {};
}

TensorOrigin origin_of(const Incident& incident, const LogContext& context) {
  // Keras puts the whole backward pass in the optimizer's scope.
  const bool in_optimizer = !named_optimizer(incident).empty() && !mentions(incident, {"gradient"});
  if (is_initialisation(incident))
    return in_optimizer ? TensorOrigin::optimizer_slot : TensorOrigin::weight;
  if (in_optimizer || mentions(incident, {"regularizer"})) return TensorOrigin::weight;
  if (!incident.shape || incident.shape->size() < 2) return TensorOrigin::unknown;
  if (is_weight_gradient(incident, context) || looks_like_converted_filter(incident, context))
    return TensorOrigin::weight;
  const bool names_no_op = incident.node.empty() && !mentions(incident, {"conv", "norm", "pool"});
  if (names_no_op && looks_like_filter(*incident.shape)) return TensorOrigin::weight;
  if (names_no_op && incident.shape->size() == 2 && !mentions(incident, {"matmul"})) {
    constexpr std::int64_t wide = 1000;
    const bool is_wide = incident.shape->front() >= 4 * wide && incident.shape->back() >= wide &&
                         !incident.is_host_copy && incident.framework == "tensorflow";
    return is_wide ? TensorOrigin::weight : TensorOrigin::unknown;
  }
  return TensorOrigin::activation;
}

const SourceConvolution* source_of(const Incident& incident, const LogContext& context) {
  if (context.convolutions.empty()) return nullptr;
  const auto fits_shape = [&](const SourceConvolution& source) {
    return incident.shape && incident.shape->size() > 2 &&
           (source.filters == (*incident.shape)[1] || source.filters == incident.shape->back());
  };
  const auto found = std::ranges::find_if(context.convolutions, fits_shape);
  return found != context.convolutions.end() ? &*found : &context.convolutions.front();
}

bool has_multiplied_batch(const Incident& incident) {
  return contains(incident.attributes.inputs, "SpaceToBatch");
}

std::optional<std::int64_t> samples_in(const Incident& incident, const LogContext& context) {
  if (origin_of(incident, context) != TensorOrigin::activation || incident.shape->front() == 0) {
    return std::nullopt;
  }
  // A product over sequences has a row for each position of each sample.
  if (mentions(incident, {"tensordot", "einsum"})) return std::nullopt;
  const std::int64_t rows = incident.shape->front();
  if (!has_multiplied_batch(incident)) return rows;
  const SourceConvolution* source = source_of(incident, context);
  if (source == nullptr || source->dilation < 2 || rows % source->dilation != 0 ||
      rows / source->dilation % source->dilation != 0) {
    return std::nullopt;
  }
  return rows / source->dilation / source->dilation;
}

}  // namespace oomlab
