#include <cmath>

#include "kernels/reference/elements.hpp"
#include "kernels/reference/op_references.hpp"

namespace oomlab {
namespace {

class BatchNormReference {
 public:
  BatchNormReference(const BatchNormOp& op, const Buffers& inputs)
      : op_(op),
        inputs_(inputs),
        count_(element_count(op.input)),
        channel_stride_(strides_of(op.input, op.layout)[1]),
        per_channel_(static_cast<double>(count_) / static_cast<double>(op.input[1])),
        channels_(op.input[1]) {
    if (op.phase == BatchNormOp::Phase::training) {
      measure_batch();
    } else {
      read_statistics();
    }
    if (op.phase == BatchNormOp::Phase::backward) sum_gradients();
  }

  Sum operator()(Slot output, std::int64_t index) const {
    if (output == Slot::y || output == Slot::dx) return tensor_element(output, index);
    const Channel& channel = channels_[index];
    if (output == Slot::saved_mean) return channel.mean;
    if (output == Slot::dscale) return channel.dscale;
    if (output == Slot::dbias) return channel.dbias;
    return {channel.inverse_deviation, 0, channel.mean.terms};
  }

 private:
  struct Channel {
    Sum mean, dscale, dbias;
    double inverse_deviation = 0;
  };

  double tensor(Slot slot, std::int64_t index) const {
    return load_element(inputs_[slot], op_.dtype, index);
  }
  double vector(Slot slot, std::int64_t channel) const {
    return load_element(inputs_[slot], accumulator_of(op_.dtype), channel);
  }
  std::int64_t channel_of(std::int64_t index) const {
    return index / channel_stride_ % op_.input[1];
  }
  double normalised(std::int64_t index, const Channel& channel) const {
    return (tensor(Slot::x, index) - channel.mean.value) * channel.inverse_deviation;
  }
  static double inverse_deviation(double variance) {
    return 1 / std::sqrt(variance + BatchNormOp::epsilon);
  }

  void measure_batch() {
    for (std::int64_t index = 0; index < count_; ++index) {
      channels_[channel_of(index)].mean.add(tensor(Slot::x, index) / per_channel_);
    }
    for (Channel& channel : channels_) {
      channel.inverse_deviation = inverse_deviation(channel.mean.squares * per_channel_ -
                                                    channel.mean.value * channel.mean.value);
    }
  }

  void read_statistics() {
    const bool saved = op_.phase == BatchNormOp::Phase::backward;
    for (std::int64_t index = 0; index < op_.input[1]; ++index) {
      channels_[index].mean.add(vector(saved ? Slot::saved_mean : Slot::mean, index));
      channels_[index].inverse_deviation = saved ? vector(Slot::saved_inverse_deviation, index)
                                                 : inverse_deviation(vector(Slot::variance, index));
    }
  }

  void sum_gradients() {
    for (std::int64_t index = 0; index < count_; ++index) {
      Channel& channel = channels_[channel_of(index)];
      channel.dbias.add(tensor(Slot::dy, index));
      channel.dscale.add(tensor(Slot::dy, index) * normalised(index, channel));
    }
  }

  Sum tensor_element(Slot output, std::int64_t index) const {
    const Channel& channel = channels_[channel_of(index)];
    const double factor = vector(Slot::scale, channel_of(index)) * channel.inverse_deviation;
    Sum sum;
    if (output == Slot::y) {
      sum.add(factor * tensor(Slot::x, index))
          .add(-factor * channel.mean.value)
          .add(vector(Slot::bias, channel_of(index)));
    } else {
      sum.add(factor * tensor(Slot::dy, index))
          .add(-factor * channel.dbias.value / per_channel_)
          .add(-factor * normalised(index, channel) * channel.dscale.value / per_channel_);
    }
    // The channel's statistics carry the rounding error of their own long sums.
    sum.squares += factor * factor;
    sum.terms += channel.mean.terms + channel.dbias.terms;
    return sum;
  }

  BatchNormOp op_;
  Buffers inputs_;
  std::int64_t count_;
  std::int64_t channel_stride_;
  double per_channel_;
  std::vector<Channel> channels_;
};

}  // namespace

Reference reference_of(const BatchNormOp& op, const Buffers& inputs) {
  return BatchNormReference(op, inputs);
}

}  // namespace oomlab
