#include "core/case.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace oomlab {
namespace {

void check_input(const Case& subject) {
  if (subject.input.empty()) throw InputError("the case has no input shape");
  if (subject.input.size() >= TransposeOp::max_rank) {
    throw InputError("an input has at most {} axes beside the batch", TransposeOp::max_rank - 1);
  }
  const auto check = [](std::string_view what, std::int64_t size) {
    if (size < 1 || size > max_dimension) {
      throw InputError("{} must be between 1 and {}, not {}", what, format_count(max_dimension),
                       size);
    }
  };
  check("the batch", subject.batch);
  for (const std::int64_t size : subject.input) check("each size of the input", size);
  checked_multiply(byte_count(subject.input, subject.dtype), subject.batch);
}

std::string describe_conv(const Layer& layer, std::size_t axes) {
  const Shape kernel = layer.kernel.size() == 1 ? Shape(axes, layer.kernel[0]) : layer.kernel;
  std::string text = fmt::format(", {} filters of {}", layer.filters, fmt::join(kernel, "x"));
  const auto mention = [&](std::string_view key, const Shape& values, std::int64_t usual) {
    if (std::ranges::count(values, usual) != std::ssize(values)) {
      text += fmt::format(", {} {}", key, fmt::join(values, "x"));
    }
  };
  mention("stride", layer.stride, 1);
  mention("dilation", layer.dilation, 1);
  mention("groups", {layer.groups}, 1);
  mention("padding", layer.padding.amounts, 0);
  return layer.padding.same ? text + ", padding same" : text;
}

}  // namespace

int slot_count(Optimizer optimizer) {
  if (optimizer == Optimizer::none || optimizer == Optimizer::sgd) return 0;
  return optimizer == Optimizer::adam || optimizer == Optimizer::adamw ? 2 : 1;
}

EnginePolicy EnginePolicy::parse(std::string_view text) {
  // Devices name their engines freely, so only what begins like a policy is taken for a slip.
  for (const std::string& policy : all_names<Kind>()) {
    if (text.empty() || lower(text).starts_with(policy.substr(0, 2)))
      return {parse_name<Kind>(text), {}};
  }
  return {Kind::named, std::string(text)};
}

std::string EnginePolicy::text() const { return kind == Kind::named ? name : name_of(kind); }

std::vector<PlacedLayer> place_layers(const Case& subject) {
  if (subject.layers.empty()) throw InputError("the case has no layer");
  const bool bare_request =
      std::ranges::count(subject.layers, LayerKind::request, &Layer::kind) > 0;
  if (bare_request && subject.layers.size() > 1) {
    throw InputError("a 'request' must be the case's only layer");
  }
  if (!bare_request) check_input(subject);
  Activation flowing{subject.input, subject.layout};
  flowing.dims.insert(flowing.dims.begin(), subject.batch);
  std::vector<PlacedLayer> placed;
  for (const Layer& layer : subject.layers) {
    try {
      placed.push_back(place_layer(layer, flowing, subject.dtype));
    } catch (LayerError& error) {
      error.layer = placed.size();
      throw;
    }
    if (layer.name.empty()) {
      placed.back().name = name_of(layer.kind);
      if (subject.layers.size() > 1) placed.back().name += fmt::format("_{}", placed.size());
    }
    flowing = placed.back().output;
  }
  return placed;
}

bool depends_on_batch(const Case& subject) {
  return subject.pass != Pass::init && subject.layers.front().kind != LayerKind::request;
}

std::string describe_layers(const Case& subject) {
  const Layer& layer = subject.layers.front();
  if (layer.kind == LayerKind::request) return "a request of " + format_size(layer.bytes);
  const std::string input = fmt::format("{}", fmt::join(subject.input, "x"));
  if (subject.layers.size() > 1)
    return fmt::format("{} layers on {}", subject.layers.size(), input);
  std::string text = fmt::format("{} on {}", name_of(layer.kind), input);
  if (const std::size_t axes = subject.input.size() - 1; layer.kind == LayerKind::conv2d) {
    text = fmt::format("conv{}d on {}{}", axes, input, describe_conv(layer, axes));
  }
  if (layer.kind == LayerKind::dense) text += fmt::format(", {} units", layer.units);
  if (!layer.perm.empty()) text += ", perm " + format_shape(layer.perm);
  if (layer.to) text += ", to " + name_of(*layer.to);
  return text;
}

}  // namespace oomlab
