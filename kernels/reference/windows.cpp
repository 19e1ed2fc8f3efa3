#include <algorithm>
#include <cmath>

#include "kernels/reference/elements.hpp"
#include "kernels/reference/op_references.hpp"

// Pools and resizes. On each axis, a position of the output is linked to some of the input's.

namespace oomlab {
namespace {

struct Link {
  std::int64_t position;
  double weight;
};
using Links = std::vector<Link>;

Links links_of(const PoolOp& op, std::size_t axis, std::int64_t output) {
  const std::int64_t size = op.input[axis + 2];
  Links links;
  std::int64_t padded = 0;
  if (op.kind == PoolOp::Kind::adaptive) {
    const std::int64_t outputs = op.output[axis + 2];
    for (std::int64_t at = output * size / outputs; at * outputs < (output + 1) * size; ++at) {
      links.push_back({at, 1});
    }
  } else {
    for (std::int64_t tap = 0; tap < op.kernel[axis]; ++tap) {
      const std::int64_t at =
          output * op.stride[axis] - op.pad_before[axis] + tap * op.dilation[axis];
      if (at >= 0 && at < size) links.push_back({at, 1});
      if (at < size + op.pad_after[axis]) ++padded;
    }
  }
  const std::int64_t count = op.kind == PoolOp::Kind::padded_average ? padded : std::ssize(links);
  for (Link& link : links) link.weight /= static_cast<double>(count);
  return links;
}

Links links_of(const ResizeOp& op, std::size_t axis, std::int64_t output) {
  const std::int64_t size = op.input[axis + 2];
  const std::int64_t outputs = op.output[axis + 2];
  if (!op.is_linear) {
    // PyTorch finds the nearest in float, whose rounding decides some positions.
    const float scale = static_cast<float>(size) / static_cast<float>(outputs);
    return {{std::min(static_cast<std::int64_t>(static_cast<float>(output) * scale), size - 1), 1}};
  }
  const double scale = static_cast<double>(size) / static_cast<double>(outputs);
  const double source = std::max(0.0, (static_cast<double>(output) + 0.5) * scale - 0.5);
  const auto below = static_cast<std::int64_t>(source);
  const double share = source - static_cast<double>(below);
  return {{below, 1 - share}, {std::min(below + 1, size - 1), share}};
}

// The links from one side's elements to the other's.
class Wiring {
 public:
  template <typename WindowOp>
  Wiring(const WindowOp& op, bool from_output)
      : from_(from_output ? op.output : op.input),
        to_(from_output ? op.input : op.output),
        layout_(op.layout) {
    for (std::size_t axis = 0; axis + 2 < from_.size(); ++axis) {
      std::vector<Links>& table = axes_.emplace_back(from_[axis + 2]);
      for (std::int64_t output = 0; output < op.output[axis + 2]; ++output) {
        for (const Link& link : links_of(op, axis, output)) {
          table[from_output ? output : link.position].push_back(
              {from_output ? link.position : output, link.weight});
        }
      }
    }
  }

  // Of the element at `index` in memory, in row-major order. Positions are indices in memory.
  Links links(std::int64_t index) const {
    const Shape at = coordinates_of(index, from_, layout_);
    const Shape strides = strides_of(to_, layout_);
    Links found{{at[0] * strides[0] + at[1] * strides[1], 1}};
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      Links deeper;
      for (const Link& outer : found) {
        for (const Link& link : axes_[axis][at[axis + 2]]) {
          deeper.push_back(
              {outer.position + link.position * strides[axis + 2], outer.weight * link.weight});
        }
      }
      found = std::move(deeper);
    }
    return found;
  }

 private:
  Shape from_, to_;
  Layout layout_;
  std::vector<std::vector<Links>> axes_;
};

template <typename WindowOp>
Reference weighted_reference(const WindowOp& op, const Buffers& inputs) {
  const bool is_forward = op.pass == Pass::forward;
  return [wiring = Wiring(op, is_forward), source = inputs[is_forward ? Slot::x : Slot::dy],
          dtype = op.dtype](Slot /*output*/, std::int64_t index) {
    Sum sum;
    for (const Link& link : wiring.links(index)) {
      sum.add(link.weight * load_element(source, dtype, link.position));
    }
    return sum;
  };
}

double position_in_plane(const PoolOp& op, std::int64_t index) {
  return static_cast<double>(index_of(spatial_axes(coordinates_of(index, op.input, op.layout)),
                                      strides_of(spatial_axes(op.input))));
}

struct WindowMaximum {
  double value = -HUGE_VAL;
  double position = -1;  // for a window that lies wholly in the padding
};

WindowMaximum maximum_of(const PoolOp& op, const void* x, const Links& window) {
  WindowMaximum best;
  std::int64_t index = -1;
  for (const Link& link : window) {
    const double value = load_element(x, op.dtype, link.position);
    if (index < 0 || value > best.value || std::isnan(value)) {
      best.value = value;
      index = link.position;
    }
  }
  if (index >= 0) best.position = position_in_plane(op, index);
  return best;
}

}  // namespace

Reference reference_of(const PoolOp& op, const Buffers& inputs) {
  if (op.kind != PoolOp::Kind::max) return weighted_reference(op, inputs);
  const Wiring windows(op, true);
  if (op.pass == Pass::forward) {
    return [op, inputs, windows](Slot output, std::int64_t index) {
      const WindowMaximum best = maximum_of(op, inputs[Slot::x], windows.links(index));
      return Sum{output == Slot::y ? best.value : best.position, 0, 1};
    };
  }
  return [op, inputs, windows, readers = Wiring(op, false)](Slot /*output*/, std::int64_t index) {
    const double own = position_in_plane(op, index);
    Sum sum;
    for (const Link& reader : readers.links(index)) {
      const double chosen =
          op.keeps_indices
              ? load_element(inputs[Slot::indices], DType::f64, reader.position)
              : maximum_of(op, inputs[Slot::x], windows.links(reader.position)).position;
      if (chosen == own) sum.add(load_element(inputs[Slot::dy], op.dtype, reader.position));
    }
    return sum;
  };
}

Reference reference_of(const ResizeOp& op, const Buffers& inputs) {
  return weighted_reference(op, inputs);
}

}  // namespace oomlab
