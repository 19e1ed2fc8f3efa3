#include "kernels/reference/samples.hpp"

namespace oomlab {
namespace {

using Function = MapOp::Function;
using Ops = std::vector<Op>;

constexpr std::array both_passes{Pass::forward, Pass::backward};
constexpr std::array both_layouts{Layout::nchw, Layout::nhwc};

MapOp sample_map(Function function, const Shape& dims, const Strided& view, std::size_t inputs) {
  return {function, dims, view, std::vector(inputs, view), 0.3, -0.7, Curve::relu, 5};
}

void add_functions(Ops& ops, DType dtype) {
  const Shape dims{3, 67};
  const Strided view{dtype, strides_of(dims)};
  for (const auto& [function, inputs] : {std::pair{Function::affine, 0},
                                         {Function::affine, 1},
                                         {Function::add, 2},
                                         {Function::multiply, 2},
                                         {Function::multiply, 3},
                                         {Function::divide, 3},
                                         {Function::root, 1}}) {
    ops.emplace_back(sample_map(function, dims, view, inputs));
  }
  for (int index = 0; index <= static_cast<int>(Curve::hardsigmoid); ++index) {
    const auto curve = static_cast<Curve>(index);
    for (const Function function :
         {Function::curve, Function::slope_at_input, Function::slope_at_output}) {
      if (function == Function::slope_at_output && curve > Curve::tanh) continue;
      MapOp op = sample_map(function, dims, view, function == Function::curve ? 1 : 2);
      op.curve = curve;
      ops.emplace_back(op);
    }
  }
}

// Broadcasts, casts, a part of a concatenation, a change of layout, and sums.
void add_views(Ops& ops, DType dtype, Layout layout, const Shape& dims) {
  const Strided packed{dtype, strides_of(dims, layout)};
  const Strided by_channel{accumulator_of(dtype), {0, 1, 0, 0}};
  const Strided by_plane{dtype, {dims[1], 1, 0, 0}};
  Shape wider = dims;
  wider[1] += 11;
  Strided part{dtype, strides_of(wider, layout)};
  part.offset = 3 * part.strides[1];
  ops.emplace_back(sample_map(Function::drop, dims, packed, 1));
  ops.emplace_back(MapOp{Function::multiply, dims, packed, {packed, by_plane, by_channel}, 1, 1});
  ops.emplace_back(MapOp{Function::affine, dims, part, {packed}});
  ops.emplace_back(MapOp{
      Function::add, dims, {DType::f32, strides_of(dims, other(layout))}, {part, packed}, 1, 1});
  ops.emplace_back(MapOp{Function::affine, dims, packed, {{DType::f32, packed.strides}}});
  ops.emplace_back(SumOp{dims, packed, by_plane, 0.25});
  ops.emplace_back(SumOp{dims, packed, by_channel});
  ops.emplace_back(SumOp{dims, part, {dtype, {0, 0, 0, 2}, 1}, 0.125});
}

void add_pools(Ops& ops, PoolOp op) {
  using enum PoolOp::Kind;
  for (const PoolOp::Kind kind : {max, average, padded_average, adaptive}) {
    op.kind = kind;
    ops.emplace_back(op);
  }
  op.kind = max;
  op.keeps_indices = true;
  ops.emplace_back(op);
}

void add_resizes(Ops& ops, ResizeOp op) {
  ops.emplace_back(op);
  op.is_linear = true;
  ops.emplace_back(op);
}

void add_rows(Ops& ops, Pass pass, DType dtype, const Shape& shape) {
  if (shape[2] == 1) ops.emplace_back(LayerNormOp{pass, dtype, shape[0], shape[1]});
  for (const bool is_log : {false, true}) {
    ops.emplace_back(SoftmaxOp{pass, is_log, dtype, shape[0], shape[1], shape[2]});
  }
  ops.emplace_back(LikelihoodOp{pass, dtype, shape[0], shape[1], shape[2]});
}

}  // namespace

std::vector<Op> sample_network_ops(DType dtype) {
  Ops ops;
  add_functions(ops, dtype);
  ops.emplace_back(SumOp{{2500}, {dtype, {1}}, {dtype, {0}}});
  for (const Layout layout : both_layouts) {
    add_views(ops, dtype, layout, {3, 5, 7, 3});
    add_views(ops, dtype, layout, {2, 16, 3, 8});
    for (const Pass pass : both_passes) {
      // The last windows pass the padding's end.
      add_pools(ops, {pass,
                      {},
                      dtype,
                      layout,
                      {2, 3, 8, 7},
                      {2, 3, 5, 3},
                      {3, 2},
                      {2, 3},
                      {1, 2},
                      {1, 0},
                      {1, 1}});
      add_pools(ops, {pass,
                      {},
                      dtype,
                      layout,
                      {1, 2, 4, 3, 5},
                      {1, 2, 2, 3, 2},
                      {2, 3, 3},
                      {2, 1, 2},
                      {1, 1, 1},
                      {0, 1, 0},
                      {0, 1, 0}});
      add_pools(ops, {pass, {}, dtype, layout, {2, 67, 3}, {2, 67, 1}, {3}, {1}, {1}, {0}, {0}});
      add_resizes(ops, {pass, false, dtype, layout, {2, 3, 4, 9}, {2, 3, 11, 4}});
      add_resizes(ops, {pass, false, dtype, layout, {1, 2, 2, 3, 2}, {1, 2, 4, 3, 5}});
    }
  }
  for (const Pass pass : both_passes) {
    for (const Shape& shape : {Shape{37, 5, 1}, Shape{3, 296, 1}, Shape{2, 11, 35}}) {
      add_rows(ops, pass, dtype, shape);
    }
  }
  return ops;
}

std::vector<Op> large_network_ops(DType dtype) {
  Ops ops;
  for (const Layout layout : both_layouts) {
    add_views(ops, dtype, layout, {8, 64, 56, 56});
    for (const Pass pass : both_passes) {
      add_pools(ops, {pass,
                      {},
                      dtype,
                      layout,
                      {4, 64, 112, 112},
                      {4, 64, 56, 56},
                      {3, 3},
                      {2, 2},
                      {1, 1},
                      {1, 1},
                      {1, 1}});
      add_resizes(ops, {pass, false, dtype, layout, {4, 21, 33, 33}, {4, 21, 129, 129}});
    }
  }
  for (const Pass pass : both_passes) {
    for (const Shape& shape : {Shape{1576, 768, 1}, Shape{4, 50'257, 1}, Shape{4, 21, 16'641}}) {
      add_rows(ops, pass, dtype, shape);
    }
  }
  return ops;
}

std::string label_of(const Op& op) {
  const auto sizes = [](const auto& held) {
    return fmt::format("{} {} to {}", name_of(held.layout), format_shape(held.input),
                       format_shape(held.output));
  };
  const std::string details = std::visit(
      Overloaded{[](const MapOp& map) {
                   constexpr std::array names{"affine", "add",   "multiply",     "divide", "root",
                                              "curve",  "slope", "output slope", "drop"};
                   const bool has_curve =
                       map.function >= Function::curve && map.function != Function::drop;
                   return fmt::format("{}{} of {} inputs {}, strides {}",
                                      has_curve ? name_of(map.curve) + " " : "",
                                      names.at(static_cast<std::size_t>(map.function)),
                                      map.inputs.size(), format_shape(map.dims),
                                      format_shape(map.y.strides));
                 },
                 [](const SumOp& sum) {
                   return fmt::format("{}, strides {} to {}", format_shape(sum.dims),
                                      format_shape(sum.x.strides), format_shape(sum.y.strides));
                 },
                 [&](const PoolOp& pool) {
                   constexpr std::array names{"max", "average", "padded average", "adaptive"};
                   return fmt::format("{}{} {}", names.at(static_cast<std::size_t>(pool.kind)),
                                      pool.keeps_indices ? " with indices" : "", sizes(pool));
                 },
                 [&](const ResizeOp& resize) {
                   return (resize.is_linear ? "linear " : "nearest ") + sizes(resize);
                 },
                 [](const SoftmaxOp& softmax) {
                   return (softmax.is_log ? "log " : "") +
                          format_shape({softmax.outer, softmax.classes, softmax.inner});
                 },
                 [&](const auto&) { return format_shape(operands_of(op)[0].shape); }},
      op);
  return fmt::format("{}, {} {}", describe(op), name_of(dtype_of(op)), details);
}

FillOp sample_fill(const Op& op, const Operand& operand, std::uint64_t seed) {
  FillOp fill{operand.dtype, element_count(operand.shape), seed};
  const auto* map = std::get_if<MapOp>(&op);
  const auto* loss = std::get_if<LikelihoodOp>(&op);
  if (map != nullptr) {
    fill.high = 8;
    fill.low = map->function == Function::divide || map->function == Function::root ? 0.5F : -8;
  }
  if (loss != nullptr && operand.slot == Slot::indices)
    fill.high += static_cast<float>(loss->classes);
  if (operand.slot == Slot::variance) fill.low = 0.5F;
  return fill;
}

}  // namespace oomlab
