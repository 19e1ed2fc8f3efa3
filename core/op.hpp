#pragma once

#include <compare>
#include <variant>
#include <vector>

#include "core/network_ops.hpp"
#include "core/operand.hpp"
#include "core/overloaded.hpp"

// What a device is asked to compute in one launch. Every tensor is packed.

namespace oomlab {

// A cross-correlation over two or three spatial axes; a 1-D one has height 1. The filter's
// logical dimensions are K, C/groups, kernel..., stored in the op's layout.
// forward: x, w -> y. backward_data: dy, w -> dx. backward_filter: x, dy -> dw.
struct ConvOp {
  Pass pass = Pass::forward;
  DType dtype = DType::f32;
  Layout layout = Layout::nchw;
  Shape input;  // logical
  std::int64_t filters = 1;
  std::int64_t groups = 1;
  Shape kernel, stride, dilation, pad_before, pad_after;

  Shape filter() const;  // logical
  Shape output() const;  // logical
  auto operator<=>(const ConvOp&) const = default;
};

// Normalises each channel of N, C and zero to three spatial axes. Vectors have the accumulator's
// type.
// inference: x, scale, bias, mean, variance -> y.
// training: the same, and also -> saved_mean, saved_inverse_deviation. It may update the running
//   mean and variance.
// backward: x, dy, scale, saved_mean, saved_inverse_deviation -> dx, dscale, dbias.
// Outside training, y may be x.
struct BatchNormOp {
  enum class Phase { inference, training, backward };
  static constexpr double epsilon = 1e-3;

  Phase phase = Phase::inference;
  DType dtype = DType::f32;
  Layout layout = Layout::nchw;
  Shape input;  // logical

  auto operator<=>(const BatchNormOp&) const = default;
};

// y[batch, units] = x[batch, features] w[features, units], all row-major. Passes as for ConvOp.
struct DenseOp {
  Pass pass = Pass::forward;
  DType dtype = DType::f32;
  std::int64_t batch = 1, features = 1, units = 1;

  auto operator<=>(const DenseOp&) const = default;
};

// A tensor seen as [outer, channels, inner]. forward: x, bias -> y, where y may be x.
// backward: dy -> dbias.
struct BiasOp {
  Pass pass = Pass::forward;
  DType dtype = DType::f32;
  std::int64_t outer = 1, channels = 1, inner = 1;

  auto operator<=>(const BiasOp&) const = default;
};

// x -> y, where y's axis i is x's axis perm[i].
struct TransposeOp {
  static constexpr std::size_t max_rank = 8;

  DType dtype = DType::f32;
  Shape input;  // stored
  Shape perm;

  Shape output() const { return permuted(input, perm); }
  bool moves_data() const;  // false if only axes of size 1 change places
  auto operator<=>(const TransposeOp&) const = default;
};

// x -> y, with zeros added around each stored axis. A negative amount crops.
struct PadOp {
  DType dtype = DType::f32;
  Shape input;  // stored
  Shape before, after;

  Shape output() const;
  auto operator<=>(const PadOp&) const = default;
};

// x -> y. Pads the spatial axes of `space` with zeros and deals it into blocks, as TensorFlow's
// SpaceToBatchND does: padded position p goes to position p / block of sample
// (p % block, flattened over the axes) * N + n. The inverse takes the batched tensor as x and
// crops.
struct SpaceToBatchOp {
  bool inverse = false;
  DType dtype = DType::f32;
  Layout layout = Layout::nchw;
  Shape space;                 // logical, without the padding
  Shape block, before, after;  // one value for each spatial axis

  Shape batched() const;  // logical
  auto operator<=>(const SpaceToBatchOp&) const = default;
};

// -> y, where element i is low + (high - low) * unit_random(seed, i), computed in float.
struct FillOp {
  DType dtype = DType::f32;
  std::int64_t count = 0;
  std::uint64_t seed = 0;
  float low = -1, high = 1;

  auto operator<=>(const FillOp&) const = default;
};

using Op =
    std::variant<ConvOp, BatchNormOp, DenseOp, BiasOp, TransposeOp, PadOp, SpaceToBatchOp, FillOp,
                 MapOp, SumOp, PoolOp, ResizeOp, LayerNormOp, SoftmaxOp, LikelihoodOp>;

// The op's tensors, inputs first. Reserve and workspace belong to the engine and are not listed.
std::vector<Operand> operands_of(const Op& op);

DType dtype_of(const Op& op);

// Of a convolution, product or batch norm; forward for the others.
Pass pass_of(const Op& op);

// Floating-point operations of the direct method; zero for ops that only move data.
double flop_count(const Op& op);

// Each operand read or written once.
Bytes traffic_of(const Op& op);

// "conv forward", for messages.
std::string describe(const Op& op);

}  // namespace oomlab
