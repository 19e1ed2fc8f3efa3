#include "kernels/view_axes.hpp"

#include <algorithm>

namespace oomlab {
namespace {

bool continues_into(const ViewAxis& inner, const ViewAxis& outer) {
  return std::ranges::equal(inner.strides, outer.strides,
                            [&](auto stride, auto next) { return stride * inner.extent == next; });
}

ViewAxes merged_in_order_of(int view, ViewAxes axes) {
  if (std::ssize(axes) > most_view_axes) {
    throw Unsupported("a view may have {} axes, and this one has {}", most_view_axes, axes.size());
  }
  std::ranges::sort(axes, {}, [&](const ViewAxis& axis) { return axis.strides[view]; });
  ViewAxes merged;
  for (const ViewAxis& axis : axes) {
    if (axis.extent == 1) continue;
    if (!merged.empty() && continues_into(merged.back(), axis)) {
      merged.back().extent *= axis.extent;
    } else {
      merged.push_back(axis);
    }
  }
  if (merged.empty()) merged.emplace_back();
  return merged;
}

bool averages_whole_planes(const PoolOp& op) {
  if (op.kind == PoolOp::Kind::max || !all_are(spatial_axes(op.output), 1)) return false;
  return op.kind == PoolOp::Kind::adaptive ||
         (op.kernel == spatial_axes(op.input) && all_are(op.pad_before, 0) &&
          all_are(op.dilation, 1));
}

}  // namespace

std::int64_t element_count_of(const ViewAxes& axes) {
  std::int64_t count = 1;
  for (const ViewAxis& axis : axes) count *= axis.extent;
  return count;
}

ViewAxes axes_of(const MapOp& op) {
  ViewAxes axes(op.dims.size());
  std::int64_t row_major = 1;
  for (std::size_t at = axes.size(); at-- > 0; row_major *= op.dims[at]) {
    axes[at] = {op.dims[at], {op.y.strides[at]}};
    for (std::size_t input = 0; input < op.inputs.size(); ++input) {
      axes[at].strides[input + 1] = op.inputs[input].strides[at];
    }
    if (op.function == MapOp::Function::drop) axes[at].strides[2] = row_major;
  }
  return merged_in_order_of(0, std::move(axes));
}

SumAxes axes_of(const SumOp& op) {
  SumAxes axes;
  for (std::size_t at = 0; at < op.dims.size(); ++at) {
    (op.y.strides[at] == 0 ? axes.summed : axes.kept)
        .push_back({op.dims[at], {op.y.strides[at], op.x.strides[at]}});
  }
  return {merged_in_order_of(1, std::move(axes.kept)),
          merged_in_order_of(1, std::move(axes.summed))};
}

bool SumAxes::runs_along_terms() const {
  return kept[0].extent == 1 || (summed[0].extent > 1 && summed[0].strides[1] < kept[0].strides[1]);
}

bool needs_doubles(const MapOp& op) {
  return op.y.dtype == DType::f64 || std::ranges::count(op.inputs, DType::f64, &Strided::dtype) > 0;
}

bool needs_doubles(const SumOp& op) { return op.x.dtype == DType::f64 || op.y.dtype == DType::f64; }

std::optional<Op> as_strided(const PoolOp& op) {
  if (!averages_whole_planes(op)) return std::nullopt;
  const Strided planes{op.dtype, strides_of(op.input, op.layout)};
  const Strided means{op.dtype, with_leading(op.input[1], 1, Shape(op.input.size() - 2, 0))};
  const double share = 1 / static_cast<double>(element_count(spatial_axes(op.input)));
  if (op.pass == Pass::forward) return SumOp{op.input, planes, means, share};
  return MapOp{.dims = op.input, .y = planes, .inputs = {means}, .alpha = share};
}

Buffers strided_buffers(const PoolOp& op, Buffers buffers) {
  if (op.pass == Pass::forward) return buffers;
  buffers[Slot::x] = buffers[Slot::dy];
  buffers[Slot::y] = buffers[Slot::dx];
  return buffers;
}

}  // namespace oomlab
