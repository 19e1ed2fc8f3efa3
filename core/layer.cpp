#include "core/layer.hpp"

#include <algorithm>
#include <numeric>

namespace oomlab {
namespace {

void require_range(std::string_view key, std::int64_t value, std::int64_t least = 1) {
  if (value < least || value > max_dimension) {
    throw LayerError(key, fmt::format("'{}' must be between {} and {}, not {}", key, least,
                                      format_count(max_dimension), value));
  }
}

void require_given(std::string_view key, bool given) {
  if (!given) throw LayerError(key, fmt::format("this layer needs '{}', of 1 or more", key));
}

// One value for each spatial axis. A 1-D layer runs as a 2-D one of height 1, as in frameworks.
Shape per_axis(std::string_view key, Shape values, std::size_t axes, std::int64_t neutral) {
  for (const std::int64_t value : values) require_range(key, value, neutral);
  if (values.size() <= 1) values.assign(axes, values.empty() ? neutral : Shape(values).front());
  if (values.size() != axes) {
    throw LayerError(key, fmt::format("'{}' has {} values, but the input has {} spatial axes", key,
                                      values.size(), axes));
  }
  if (axes == 1) values.insert(values.begin(), neutral);
  return values;
}

void pad_to_same(ConvOp& op) {
  for (std::size_t axis = 0; axis < op.kernel.size(); ++axis) {
    const std::int64_t size = op.input[axis + 2];
    const std::int64_t last_start = (size - 1) / op.stride[axis] * op.stride[axis];
    const std::int64_t total = std::max<std::int64_t>(
        0, last_start + (op.kernel[axis] - 1) * op.dilation[axis] + 1 - size);
    op.pad_before[axis] = total / 2;
    op.pad_after[axis] = total - total / 2;
  }
}

void place_conv(const Layer& layer, PlacedLayer& placed) {
  const std::size_t axes = placed.input.dims.size() - 2;
  if (axes < 1 || axes > 3) {
    throw LayerError("op", "a convolution needs an input with channels and 1 to 3 spatial axes");
  }
  require_given("filters", layer.filters != 0);
  require_given("kernel", !layer.kernel.empty());
  require_range("filters", layer.filters);
  require_range("groups", layer.groups);
  if (axes == 1) placed.input.dims.insert(placed.input.dims.begin() + 2, 1);
  const Shape padding = per_axis("padding", layer.padding.amounts, axes, 0);
  ConvOp op{.dtype = placed.dtype,
            .layout = placed.input.layout,
            .input = placed.input.dims,
            .filters = layer.filters,
            .groups = layer.groups,
            .kernel = per_axis("kernel", layer.kernel, axes, 1),
            .stride = per_axis("stride", layer.stride, axes, 1),
            .dilation = per_axis("dilation", layer.dilation, axes, 1),
            .pad_before = padding,
            .pad_after = padding};
  if (op.input[1] % op.groups != 0 || op.filters % op.groups != 0) {
    throw LayerError("groups", fmt::format("{} groups must divide both {} channels and {} filters",
                                           op.groups, op.input[1], op.filters));
  }
  if (layer.padding.same) pad_to_same(op);
  placed.output.dims = op.output();
  if (std::ranges::count(placed.output.dims, 0) > 0) {
    throw LayerError("kernel",
                     fmt::format("a kernel of {} with dilation {} is larger than the input's {}; "
                                 "use padding or a smaller kernel",
                                 format_shape(op.kernel), format_shape(op.dilation),
                                 format_shape(spatial_axes(op.input))));
  }
  if (axes == 1) placed.output.dims.erase(placed.output.dims.begin() + 2);
  placed.op = std::move(op);
}

void place_dense(const Layer& layer, PlacedLayer& placed) {
  require_given("units", layer.units != 0);
  require_range("units", layer.units);
  const std::int64_t batch = placed.input.dims[0];
  placed.op = DenseOp{Pass::forward, placed.dtype, batch, element_count(placed.input.dims) / batch,
                      layer.units};
  placed.output.dims = {batch, layer.units};
}

void place_transpose(const Layer& layer, PlacedLayer& placed) {
  const Shape stored = placed.input.stored();
  Shape identity(stored.size());
  std::iota(identity.begin(), identity.end(), 0);
  Shape perm = layer.perm;
  if (perm.empty()) {
    placed.output.layout = layer.to.value_or(other(placed.input.layout));
    const bool moves = placed.output.layout != placed.input.layout;
    perm = moves ? permutation_to(placed.output.layout, stored.size()) : identity;
    if (stored.size() == 2) perm = {1, 0};
  } else if (layer.to) {
    throw LayerError("perm", "give a transpose either 'perm' or 'to', not both");
  } else if (!std::ranges::is_permutation(perm, identity)) {
    throw LayerError("perm", fmt::format("'perm' must name each of the axes 0 to {} once, not {}",
                                         stored.size() - 1, format_shape(perm)));
  }
  placed.output.dims = logical_shape(permuted(stored, perm), placed.output.layout);
  placed.op = TransposeOp{placed.dtype, stored, perm};
}

}  // namespace

LayerKind parse_layer_kind(std::string_view text) {
  if (text == "conv1d" || text == "conv3d") return LayerKind::conv2d;
  return parse_name<LayerKind>(text);
}

Shape parse_dimensions(std::string_view text) {
  Shape values;
  for (const std::string& part : split(lower(text), contains(text, ",") ? ',' : 'x')) {
    const std::optional<std::int64_t> value = to_integer(part);
    if (!value) throw InputError("'{}' is not a whole number or a list such as 3x3", text);
    values.push_back(*value);
  }
  return values;
}

Padding parse_padding(std::string_view text) {
  if (lower(text) == "valid") return {};
  if (lower(text) == "same") return {.same = true};
  if (text.find_first_of("0123456789") == std::string_view::npos) {
    throw InputError("{}", unknown_name_message("padding", text, {"valid", "same"}));
  }
  return {.amounts = parse_dimensions(text)};
}

Bytes PlacedLayer::parameter_bytes() const {
  if (kind == LayerKind::batch_norm) return byte_count({2, input.dims[1]}, accumulator_of(dtype));
  if (kind != LayerKind::conv2d && kind != LayerKind::dense) return 0;
  return checked_add(operands_of(op)[1].bytes(), bias ? byte_count({output.dims[1]}, dtype) : 0);
}

PlacedLayer place_layer(const Layer& layer, const Activation& input, DType dtype) {
  PlacedLayer placed{.kind = layer.kind,
                     .name = layer.name,
                     .dtype = dtype,
                     .input = input,
                     .output = input,
                     .bias = layer.bias};
  switch (layer.kind) {
    case LayerKind::conv2d:
      place_conv(layer, placed);
      break;
    case LayerKind::dense:
      place_dense(layer, placed);
      break;
    case LayerKind::transpose:
      place_transpose(layer, placed);
      break;
    case LayerKind::batch_norm:
      if (input.dims.size() > 5) throw LayerError("op", "batch norm takes at most 3 spatial axes");
      placed.op = BatchNormOp{BatchNormOp::Phase::inference, dtype, input.layout, input.dims};
      break;
    case LayerKind::request:
      require_given("bytes", layer.bytes != 0);
      placed.request_bytes = layer.bytes;
      placed.output = {layer.shape};
      return placed;
  }
  try {
    // Room for every copy that a framework may make, so that no later sum overflows.
    constexpr Bytes most_copies = 64;
    checked_multiply(traffic_of(placed.op), most_copies);
  } catch (const InputError&) {
    throw LayerError("op", "this layer's size overflows: its tensors must stay under 2^56 bytes");
  }
  return placed;
}

}  // namespace oomlab
