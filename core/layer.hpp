#pragma once

#include <optional>
#include <string>

#include "core/op.hpp"

namespace oomlab {

// `request` stands for an op that oomlab does not run: one allocation and nothing else.
enum class LayerKind { conv2d, batch_norm, transpose, dense, request };
constexpr Spelling spelling_of(LayerKind) {
  return {"op", "conv2d batch_norm transpose dense request"};
}

// Also takes conv1d and conv3d: the input's rank tells the three apart.
LayerKind parse_layer_kind(std::string_view text);

struct Padding {
  bool same = false;
  Shape amounts;  // on both sides of each axis; none is "valid"

  bool operator==(const Padding&) const = default;
};

// "valid", "same", "1" or "1x2"
Padding parse_padding(std::string_view text);

// "3", "3x5" or "3,5"
Shape parse_dimensions(std::string_view text);

// A layer as the user states it. One value in kernel, stride, dilation or padding serves every
// axis.
struct Layer {
  LayerKind kind = LayerKind::conv2d;
  std::string name;

  std::int64_t filters = 0;
  Shape kernel;
  Shape stride{1};
  Shape dilation{1};
  Padding padding;
  std::int64_t groups = 1;
  bool bias = false;

  std::int64_t units = 0;

  Shape perm;  // of the stored axes, the batch's included
  std::optional<Layout> to;

  Bytes bytes = 0;
  Shape shape;

  bool operator==(const Layer&) const = default;
};

// A tensor that flows between layers.
struct Activation {
  Shape dims;  // logical
  Layout layout = Layout::nchw;

  Shape stored() const { return stored_shape(dims, layout); }
};

// A layer with its shapes worked out.
struct PlacedLayer {
  LayerKind kind = LayerKind::conv2d;
  std::string name;
  DType dtype = DType::f32;
  Activation input, output;
  Op op;  // the forward pass
  bool bias = false;
  Bytes request_bytes = 0;

  Bytes parameter_bytes() const;  // the trainable ones
};

// A layer that cannot be, and the key to blame.
class LayerError : public InputError {
 public:
  LayerError(std::string_view blamed_key, std::string_view message)
      : InputError("{}", message), key(blamed_key) {}

  std::string_view key;
  std::size_t layer = 0;
};

// cuDNN and oneDNN take no larger dimension.
inline constexpr std::int64_t max_dimension = (std::int64_t{1} << 31) - 1;

PlacedLayer place_layer(const Layer& layer, const Activation& input, DType dtype);

}  // namespace oomlab
