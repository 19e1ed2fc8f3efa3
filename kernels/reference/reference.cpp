#include "kernels/reference/reference.hpp"

#include "kernels/random.hpp"
#include "kernels/reference/elements.hpp"
#include "kernels/reference/op_references.hpp"
#include "kernels/reference/views.hpp"

namespace oomlab {
namespace {

// The element of x at `coordinates`, or zero outside the tensor.
Sum element_or_zero(const Buffers& inputs, DType dtype, const Shape& coordinates,
                    const Shape& logical, Layout layout) {
  for (std::size_t axis = 0; axis < logical.size(); ++axis) {
    if (coordinates[axis] < 0 || coordinates[axis] >= logical[axis]) return {};
  }
  return Sum{}.add(
      load_element(inputs[Slot::x], dtype, index_of(coordinates, strides_of(logical, layout))));
}

Sum value_at(const DenseOp& op, const Buffers& inputs, std::int64_t index) {
  const auto dot = [&](std::int64_t count, Slot left, std::int64_t left_start,
                       std::int64_t left_step, Slot right, std::int64_t right_start,
                       std::int64_t right_step) {
    Sum sum;
    for (std::int64_t term = 0; term < count; ++term) {
      sum.add(load_element(inputs[left], op.dtype, left_start + term * left_step) *
              load_element(inputs[right], op.dtype, right_start + term * right_step));
    }
    return sum;
  };
  const std::int64_t width = op.pass == Pass::backward_data ? op.features : op.units;
  const std::int64_t row = index / width;
  const std::int64_t column = index % width;
  if (op.pass == Pass::forward) {
    return dot(op.features, Slot::x, row * op.features, 1, Slot::w, column, op.units);
  }
  if (op.pass == Pass::backward_data) {
    return dot(op.units, Slot::dy, row * op.units, 1, Slot::w, column * op.units, 1);
  }
  return dot(op.batch, Slot::x, row, op.features, Slot::dy, column, op.units);
}

Sum value_at(const BiasOp& op, const Buffers& inputs, std::int64_t index) {
  Sum sum;
  if (op.pass == Pass::forward) {
    return sum.add(load_element(inputs[Slot::x], op.dtype, index))
        .add(load_element(inputs[Slot::bias], op.dtype, index / op.inner % op.channels));
  }
  for (std::int64_t outer = 0; outer < op.outer; ++outer) {
    for (std::int64_t inner = 0; inner < op.inner; ++inner) {
      sum.add(load_element(inputs[Slot::dy], op.dtype,
                           (outer * op.channels + index) * op.inner + inner));
    }
  }
  return sum;
}

Sum value_at(const TransposeOp& op, const Buffers& inputs, std::int64_t index) {
  const Shape source = permuted(coordinates_of(index, op.output()), inverse_permutation(op.perm));
  return element_or_zero(inputs, op.dtype, source, op.input, Layout::nchw);
}

Sum value_at(const PadOp& op, const Buffers& inputs, std::int64_t index) {
  Shape source = coordinates_of(index, op.output());
  for (std::size_t axis = 0; axis < source.size(); ++axis) source[axis] -= op.before[axis];
  return element_or_zero(inputs, op.dtype, source, op.input, Layout::nchw);
}

Sum value_at(const SpaceToBatchOp& op, const Buffers& inputs, std::int64_t index) {
  const Shape batched = op.batched();
  Shape at = coordinates_of(index, op.inverse ? op.space : batched, op.layout);
  if (op.inverse) {
    std::int64_t block = 0;
    for (std::size_t axis = 0; axis < op.block.size(); ++axis) {
      const std::int64_t padded = at[axis + 2] + op.before[axis];
      block = block * op.block[axis] + padded % op.block[axis];
      at[axis + 2] = padded / op.block[axis];
    }
    at[0] += block * op.space[0];
    return element_or_zero(inputs, op.dtype, at, batched, op.layout);
  }
  const Shape phase = coordinates_of(at[0] / op.space[0], op.block);
  at[0] %= op.space[0];
  for (std::size_t axis = 0; axis < op.block.size(); ++axis) {
    at[axis + 2] = at[axis + 2] * op.block[axis] + phase[axis] - op.before[axis];
  }
  return element_or_zero(inputs, op.dtype, at, op.space, op.layout);
}

Sum value_at(const FillOp& op, const Buffers& /*inputs*/, std::int64_t index) {
  return Sum{}.add(op.low).add((op.high - op.low) * unit_random(op.seed, index));
}

}  // namespace

Reference reference_for(const Op& op, const Buffers& inputs) {
  return std::visit(
      [&](const auto& held) -> Reference {
        if constexpr (requires { reference_of(held, inputs); }) {
          return reference_of(held, inputs);
        } else {
          return [held, inputs](Slot /*output*/, std::int64_t index) {
            return value_at(held, inputs, index);
          };
        }
      },
      op);
}

void run_reference(const Op& op, const Buffers& buffers) {
  const Reference reference = reference_for(op, buffers);
  for (const Operand& operand : operands_of(op)) {
    if (!operand.is_output) continue;
    const WrittenElements written(op, operand);
    const std::int64_t count = written.count();
    for (std::int64_t nth = 0; nth < count; ++nth) {
      const std::int64_t index = written.index(nth);
      store_element(buffers[operand.slot], operand.dtype, index,
                    reference(operand.slot, index).value);
    }
  }
}

}  // namespace oomlab
