#include "core/op.hpp"

// The tensors that each op reads and writes.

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

// x -> y, or dy -> dx.
Operands from_to(Pass pass, DType dtype, const Shape& x, const Shape& y) {
  if (pass == Pass::forward) return {{Slot::x, x, dtype, false}, {Slot::y, y, dtype, true}};
  return {{Slot::dy, y, dtype, false}, {Slot::dx, x, dtype, true}};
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
  return from_to(Pass::forward, op.dtype, op.input, op.output());
}

Operands list_operands(const PadOp& op) {
  return from_to(Pass::forward, op.dtype, op.input, op.output());
}

Operands list_operands(const SpaceToBatchOp& op) {
  const Shape space = stored_shape(op.space, op.layout);
  const Shape batched = stored_shape(op.batched(), op.layout);
  return from_to(Pass::forward, op.dtype, op.inverse ? batched : space,
                 op.inverse ? space : batched);
}

Operands list_operands(const FillOp& op) { return {{Slot::y, {op.count}, op.dtype, true}}; }

Operand viewed(Slot slot, const Strided& view, const Shape& dims, bool is_output) {
  return {slot, {view.extent(dims)}, view.dtype, is_output};
}

Operands list_operands(const MapOp& op) {
  Operands operands;
  operands.reserve(op.inputs.size() + 1);
  for (const Strided& input : op.inputs) {
    operands.push_back(viewed(map_input_slots.at(operands.size()), input, op.dims, false));
  }
  operands.push_back(viewed(Slot::y, op.y, op.dims, true));
  return operands;
}

Operands list_operands(const SumOp& op) {
  return {viewed(Slot::x, op.x, op.dims, false), viewed(Slot::y, op.y, op.dims, true)};
}

Operands list_operands(const PoolOp& op) {
  const Shape x = stored_shape(op.input, op.layout);
  const Shape y = stored_shape(op.output, op.layout);
  Operands operands = from_to(op.pass, op.dtype, x, y);
  const bool is_forward = op.pass == Pass::forward;
  if (op.keeps_indices) {
    operands.insert(operands.begin() + 1, {Slot::indices, y, DType::f64, is_forward});
  } else if (op.kind == PoolOp::Kind::max && !is_forward) {
    operands.insert(operands.begin(), {Slot::x, x, op.dtype, false});
  }
  return operands;
}

Operands list_operands(const ResizeOp& op) {
  return from_to(op.pass, op.dtype, stored_shape(op.input, op.layout),
                 stored_shape(op.output, op.layout));
}

Operands list_operands(const LayerNormOp& op) {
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

Operands list_operands(const SoftmaxOp& op) {
  const Shape shape{op.outer, op.classes, op.inner};
  Operands operands = from_to(op.pass, op.dtype, shape, shape);
  if (op.pass != Pass::forward)
    operands.insert(operands.begin(), {Slot::y, shape, op.dtype, false});
  return operands;
}

Operands list_operands(const LikelihoodOp& op) {
  const Shape shape{op.outer, op.classes, op.inner};
  const Operand labels{Slot::indices, {op.outer, op.inner}, DType::f64, false};
  if (op.pass != Pass::forward) return {labels, {Slot::dx, shape, op.dtype, true}};
  return {{Slot::x, shape, op.dtype, false}, labels, {Slot::y, {1}, op.dtype, true}};
}

}  // namespace

std::vector<Operand> operands_of(const Op& op) {
  return std::visit([](const auto& held) { return list_operands(held); }, op);
}

}  // namespace oomlab
