#include "core/op.hpp"

#include <algorithm>

namespace oomlab {
namespace {

double elements(const Shape& shape) { return static_cast<double>(element_count(shape)); }

}  // namespace

std::int64_t Strided::extent(const Shape& dims) const {
  std::int64_t last = offset;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) last += (dims[axis] - 1) * strides[axis];
  return last + 1;
}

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

DType dtype_of(const Op& op) {
  return std::visit(Overloaded{[](const MapOp& map) { return map.y.dtype; },
                               [](const SumOp& sum) { return sum.y.dtype; },
                               [](const auto& held) { return held.dtype; }},
                    op);
}

Pass pass_of(const Op& op) {
  if (const auto* conv = std::get_if<ConvOp>(&op)) return conv->pass;
  if (const auto* dense = std::get_if<DenseOp>(&op)) return dense->pass;
  const auto* norm = std::get_if<BatchNormOp>(&op);
  return norm != nullptr && norm->phase == BatchNormOp::Phase::backward ? Pass::backward
                                                                        : Pass::forward;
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
