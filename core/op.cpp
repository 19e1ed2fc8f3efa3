#include "core/op.hpp"

#include <algorithm>

namespace oomlab {
namespace {

using Operands = std::vector<Operand>;

Operands product_operands(Pass pass, DType dtype, const Shape& x, const Shape& w, const Shape& y) {
  if (pass == Pass::forward) {
    return {{Slot::x, x, dtype, false}, {Slot::w, w, dtype, false}, {Slot::y, y, dtype, true}};
  }
  if (pass == Pass::backward_data) {
    return {{Slot::dy, y, dtype, false}, {Slot::w, w, dtype, false}, {Slot::dx, x, dtype, true}};
  }
  return {{Slot::x, x, dtype, false}, {Slot::dy, y, dtype, false}, {Slot::dw, w, dtype, true}};
}

Operands copy_operands(DType dtype, const Shape& from, const Shape& to) {
  return {{Slot::x, from, dtype, false}, {Slot::y, to, dtype, true}};
}

Operands list_operands(const ConvOp& op) {
  return product_operands(op.pass, op.dtype, stored_shape(op.input, op.layout),
                          stored_shape(op.filter(), op.layout),
                          stored_shape(op.output(), op.layout));
}

Operands list_operands(const DenseOp& op) {
  return product_operands(op.pass, op.dtype, {op.batch, op.features}, {op.features, op.units},
                          {op.batch, op.units});
}

Operands list_operands(const BatchNormOp& op) {
  const auto tensor = [&](Slot slot, bool is_output = false) {
    return Operand{slot, stored_shape(op.input, op.layout), op.dtype, is_output};
  };
  const auto vector = [&](Slot slot, bool is_output = false) {
    return Operand{slot, {op.input[1]}, accumulator_of(op.dtype), is_output};
  };
  if (op.phase == BatchNormOp::Phase::backward) {
    return {tensor(Slot::x),
            tensor(Slot::dy),
            vector(Slot::scale),
            vector(Slot::saved_mean),
            vector(Slot::saved_inverse_deviation),
            tensor(Slot::dx, true),
            vector(Slot::dscale, true),
            vector(Slot::dbias, true)};
  }
  Operands operands{tensor(Slot::x),    vector(Slot::scale),    vector(Slot::bias),
                    vector(Slot::mean), vector(Slot::variance), tensor(Slot::y, true)};
  if (op.phase == BatchNormOp::Phase::training) {
    operands.push_back(vector(Slot::saved_mean, true));
    operands.push_back(vector(Slot::saved_inverse_deviation, true));
  }
  return operands;
}

Operands list_operands(const BiasOp& op) {
  const Shape shape{op.outer, op.channels, op.inner};
  if (op.pass != Pass::forward) {
    return {{Slot::dy, shape, op.dtype, false}, {Slot::dbias, {op.channels}, op.dtype, true}};
  }
  return {{Slot::x, shape, op.dtype, false},
          {Slot::bias, {op.channels}, op.dtype, false},
          {Slot::y, shape, op.dtype, true}};
}

Operands list_operands(const TransposeOp& op) {
  return copy_operands(op.dtype, op.input, op.output());
}

Operands list_operands(const PadOp& op) { return copy_operands(op.dtype, op.input, op.output()); }

Operands list_operands(const SpaceToBatchOp& op) {
  const Shape space = stored_shape(op.space, op.layout);
  const Shape batched = stored_shape(op.batched(), op.layout);
  return op.inverse ? copy_operands(op.dtype, batched, space)
                    : copy_operands(op.dtype, space, batched);
}

Operands list_operands(const FillOp& op) { return {{Slot::y, {op.count}, op.dtype, true}}; }

double elements(const Shape& shape) { return static_cast<double>(element_count(shape)); }

}  // namespace

Shape ConvOp::filter() const { return with_leading(filters, input[1] / groups, kernel); }

Shape ConvOp::output() const {
  Shape result = input;
  result[1] = filters;
  for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
    const std::int64_t reach = (kernel[axis] - 1) * dilation[axis] + 1;
    const std::int64_t padded = input[axis + 2] + pad_before[axis] + pad_after[axis];
    result[axis + 2] = padded < reach ? 0 : (padded - reach) / stride[axis] + 1;
  }
  return result;
}

bool TransposeOp::moves_data() const {
  Shape moved = perm;
  std::erase_if(moved, [&](std::int64_t axis) { return input[axis] == 1; });
  return !std::ranges::is_sorted(moved);
}

Shape PadOp::output() const {
  Shape result = input;
  for (std::size_t axis = 0; axis < input.size(); ++axis)
    result[axis] += before[axis] + after[axis];
  return result;
}

Shape SpaceToBatchOp::batched() const {
  Shape result = space;
  result[0] = element_count({space[0], element_count(block)});
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    result[axis + 2] = (space[axis + 2] + before[axis] + after[axis]) / block[axis];
  }
  return result;
}

std::vector<Operand> operands_of(const Op& op) {
  return std::visit([](const auto& held) { return list_operands(held); }, op);
}

DType dtype_of(const Op& op) {
  return std::visit(Overloaded{[](const MapOp& map) { return map.y.dtype; },
                               [](const SumOp& sum) { return sum.y.dtype; },
                               [](const auto& held) { return held.dtype; }},
                    op);
}

double flop_count(const Op& op) {
  if (const auto* conv = std::get_if<ConvOp>(&op)) {
    return 2 * elements(conv->output()) * elements(conv->filter()) /
           static_cast<double>(conv->filters);
  }
  if (const auto* dense = std::get_if<DenseOp>(&op)) {
    return 2 * elements({dense->batch, dense->features}) * static_cast<double>(dense->units);
  }
  return 0;
}

Bytes traffic_of(const Op& op) {
  Bytes total = 0;
  for (const Operand& operand : operands_of(op)) total = checked_add(total, operand.bytes());
  return total;
}

std::string describe(const Op& op) {
  return std::visit(
      Overloaded{[](const ConvOp& conv) { return "conv " + name_of(conv.pass); },
                 [](const DenseOp& dense) { return "dense " + name_of(dense.pass); },
                 [](const BiasOp& bias) { return "bias " + name_of(bias.pass); },
                 [](const BatchNormOp& norm) {
                   constexpr std::array phases{"inference", "training", "backward"};
                   return std::string("batch norm ") +
                          phases.at(static_cast<std::size_t>(norm.phase));
                 },
                 [](const TransposeOp&) { return std::string("transpose"); },
                 [](const PadOp&) { return std::string("pad"); },
                 [](const SpaceToBatchOp& blocks) {
                   return std::string(blocks.inverse ? "batch to space" : "space to batch");
                 },
                 [](const FillOp&) { return std::string("fill"); },
                 [](const MapOp&) { return std::string("elementwise"); },
                 [](const SumOp&) { return std::string("sum"); },
                 [](const PoolOp& pool) { return "pool " + name_of(pool.pass); },
                 [](const ResizeOp& resize) { return "resize " + name_of(resize.pass); },
                 [](const LayerNormOp& norm) { return "layer norm " + name_of(norm.pass); },
                 [](const SoftmaxOp& softmax) { return "softmax " + name_of(softmax.pass); },
                 [](const LikelihoodOp& loss) { return "likelihood " + name_of(loss.pass); }},
      op);
}

}  // namespace oomlab
