#include <array>

#include "kernels/reference/elements.hpp"
#include "kernels/reference/op_references.hpp"

namespace oomlab {
namespace {

// An output element is a sum over one "free" axis (channels, filters or samples) and over the taps
// of each spatial axis. A tap holds the two factors' offsets.
struct Tap {
  std::int64_t left = 0;
  std::int64_t right = 0;
};
using Taps = std::vector<Tap>;

class ConvReference {
 public:
  ConvReference(const ConvOp& op, const Buffers& inputs)
      : op_(op),
        inputs_(inputs),
        output_(op.output()),
        x_(strides_of(op.input, op.layout)),
        w_(strides_of(op.filter(), op.layout)),
        y_(strides_of(output_, op.layout)),
        group_channels_(op.input[1] / op.groups),
        group_filters_(op.filters / op.groups) {}

  Sum operator()(Slot /*output*/, std::int64_t index) const {
    if (op_.pass == Pass::forward) return forward(coordinates_of(index, output_, op_.layout));
    if (op_.pass == Pass::backward_data) {
      return backward_data(coordinates_of(index, op_.input, op_.layout));
    }
    return backward_filter(coordinates_of(index, op_.filter(), op_.layout));
  }

 private:
  using Axes = std::array<Taps, 3>;

  // Calls `keep(kept, axis, in, tap, out)` for every way in which a spatial axis links the three
  // tensors.
  template <typename Keep>
  Axes taps(const Keep& keep) const {
    Axes axes{Taps{{}}, Taps{{}}, Taps{{}}};
    for (std::size_t axis = 0; axis < op_.kernel.size(); ++axis) {
      axes[axis].clear();
      for (std::int64_t out = 0; out < output_[axis + 2]; ++out) {
        for (std::int64_t tap = 0; tap < op_.kernel[axis]; ++tap) {
          const std::int64_t in =
              out * op_.stride[axis] + tap * op_.dilation[axis] - op_.pad_before[axis];
          if (in >= 0 && in < op_.input[axis + 2]) keep(axes[axis], axis + 2, in, tap, out);
        }
      }
    }
    return axes;
  }

  Sum sum(Slot left, Slot right, Tap start, Tap step, std::int64_t count, const Axes& axes) const {
    Sum total;
    for (std::int64_t free = 0; free < count; ++free) {
      for (const Tap& first : axes[0]) {
        for (const Tap& second : axes[1]) {
          for (const Tap& third : axes[2]) {
            const Tap at{
                start.left + free * step.left + first.left + second.left + third.left,
                start.right + free * step.right + first.right + second.right + third.right};
            total.add(load_element(inputs_[left], op_.dtype, at.left) *
                      load_element(inputs_[right], op_.dtype, at.right));
          }
        }
      }
    }
    return total;
  }

  Sum forward(const Shape& at) const {
    const Axes axes = taps([&](Taps& kept, std::size_t axis, auto in, auto tap, auto out) {
      if (out == at[axis]) kept.push_back({in * x_[axis], tap * w_[axis]});
    });
    const std::int64_t first_channel = at[1] / group_filters_ * group_channels_;
    return sum(Slot::x, Slot::w, {at[0] * x_[0] + first_channel * x_[1], at[1] * w_[0]},
               {x_[1], w_[1]}, group_channels_, axes);
  }

  Sum backward_data(const Shape& at) const {
    const Axes axes = taps([&](Taps& kept, std::size_t axis, auto in, auto tap, auto out) {
      if (in == at[axis]) kept.push_back({out * y_[axis], tap * w_[axis]});
    });
    const std::int64_t first_filter = at[1] / group_channels_ * group_filters_;
    return sum(Slot::dy, Slot::w,
               {at[0] * y_[0] + first_filter * y_[1],
                first_filter * w_[0] + at[1] % group_channels_ * w_[1]},
               {y_[1], w_[0]}, group_filters_, axes);
  }

  Sum backward_filter(const Shape& at) const {
    const Axes axes = taps([&](Taps& kept, std::size_t axis, auto in, auto tap, auto out) {
      if (tap == at[axis]) kept.push_back({in * x_[axis], out * y_[axis]});
    });
    const std::int64_t channel = at[0] / group_filters_ * group_channels_ + at[1];
    return sum(Slot::x, Slot::dy, {channel * x_[1], at[0] * y_[1]}, {x_[0], y_[0]}, op_.input[0],
               axes);
  }

  ConvOp op_;
  Buffers inputs_;
  Shape output_;
  Shape x_, w_, y_;  // strides
  std::int64_t group_channels_;
  std::int64_t group_filters_;
};

}  // namespace

Reference reference_of(const ConvOp& op, const Buffers& inputs) {
  return ConvReference(op, inputs);
}

}  // namespace oomlab
