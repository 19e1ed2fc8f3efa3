#include "core/op.hpp"

namespace oomlab {
namespace {

Operand viewed(Slot slot, const Strided& view, const Shape& dims, bool is_output) {
  return {slot, {view.extent(dims)}, view.dtype, is_output};
}

// x -> y, or dy -> dx.
std::vector<Operand> from_to(Pass pass, DType dtype, const Shape& x, const Shape& y) {
  if (pass == Pass::forward) return {{Slot::x, x, dtype, false}, {Slot::y, y, dtype, true}};
  return {{Slot::dy, y, dtype, false}, {Slot::dx, x, dtype, true}};
}

}  // namespace

std::int64_t Strided::extent(const Shape& dims) const {
  std::int64_t last = offset;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) last += (dims[axis] - 1) * strides[axis];
  return last + 1;
}

std::vector<Operand> list_operands(const MapOp& op) {
  std::vector<Operand> operands;
  operands.reserve(op.inputs.size() + 1);
  for (const Strided& input : op.inputs) {
    operands.push_back(viewed(map_input_slots.at(operands.size()), input, op.dims, false));
  }
  operands.push_back(viewed(Slot::y, op.y, op.dims, true));
  return operands;
}

std::vector<Operand> list_operands(const SumOp& op) {
  return {viewed(Slot::x, op.x, op.dims, false), viewed(Slot::y, op.y, op.dims, true)};
}

std::vector<Operand> list_operands(const PoolOp& op) {
  const Shape x = stored_shape(op.input, op.layout);
  const Shape y = stored_shape(op.output, op.layout);
  std::vector<Operand> operands = from_to(op.pass, op.dtype, x, y);
  const bool is_forward = op.pass == Pass::forward;
  if (op.keeps_indices) {
    operands.insert(operands.begin() + 1, {Slot::indices, y, DType::f64, is_forward});
  } else if (op.kind == PoolOp::Kind::max && !is_forward) {
    operands.insert(operands.begin(), {Slot::x, x, op.dtype, false});
  }
  return operands;
}

std::vector<Operand> list_operands(const ResizeOp& op) {
  return from_to(op.pass, op.dtype, stored_shape(op.input, op.layout),
                 stored_shape(op.output, op.layout));
}

std::vector<Operand> list_operands(const LayerNormOp& op) {
  const Shape matrix{op.rows, op.columns};
  const bool is_forward = op.pass == Pass::forward;
  const Operand x{Slot::x, matrix, op.dtype, false};
  const Operand scale{Slot::scale, {op.columns}, op.dtype, false};
  const Operand mean{Slot::saved_mean, {op.rows}, accumulator_of(op.dtype), is_forward};
  const Operand deviation{Slot::saved_inverse_deviation, {op.rows}, mean.dtype, is_forward};
  if (is_forward) {
    return {x,
            scale,
            {Slot::bias, {op.columns}, op.dtype, false},
            {Slot::y, matrix, op.dtype, true},
            mean,
            deviation};
  }
  return {x,
          {Slot::dy, matrix, op.dtype, false},
          scale,
          mean,
          deviation,
          {Slot::dx, matrix, op.dtype, true},
          {Slot::dscale, {op.columns}, op.dtype, true},
          {Slot::dbias, {op.columns}, op.dtype, true}};
}

std::vector<Operand> list_operands(const SoftmaxOp& op) {
  const Shape shape{op.outer, op.classes, op.inner};
  std::vector<Operand> operands = from_to(op.pass, op.dtype, shape, shape);
  if (op.pass != Pass::forward)
    operands.insert(operands.begin(), {Slot::y, shape, op.dtype, false});
  return operands;
}

std::vector<Operand> list_operands(const LikelihoodOp& op) {
  const Shape shape{op.outer, op.classes, op.inner};
  const Operand labels{Slot::indices, {op.outer, op.inner}, DType::f64, false};
  if (op.pass != Pass::forward) return {labels, {Slot::dx, shape, op.dtype, true}};
  return {{Slot::x, shape, op.dtype, false}, labels, {Slot::y, {1}, op.dtype, true}};
}

}  // namespace oomlab
