#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/bytes.hpp"
#include "core/names.hpp"

namespace oomlab {

enum class DType { f32, f16, bf16, f64 };
constexpr Spelling spelling_of(DType) { return {"data type", "f32 f16 bf16 f64"}; }

// Channels first or last, for any number of spatial axes.
enum class Layout { nchw, nhwc };
constexpr Spelling spelling_of(Layout) { return {"layout", "nchw nhwc"}; }

// "Logical" dimensions are N, C, then the spatial axes, whatever the layout.
// "Stored" dimensions are in memory order, outermost first, as frameworks print them.
using Shape = std::vector<std::int64_t>;

// cuDNN and oneDNN take no larger dimension.
inline constexpr std::int64_t max_dimension = (std::int64_t{1} << 31) - 1;
inline constexpr std::size_t max_spatial_axes = 3;

constexpr Bytes size_of(DType dtype) {
  if (dtype == DType::f64) return 8;
  return dtype == DType::f32 ? 4 : 2;
}

// The type of batch norm's vectors, and of sums.
constexpr DType accumulator_of(DType dtype) { return dtype == DType::f64 ? dtype : DType::f32; }

constexpr Layout other(Layout layout) {
  return layout == Layout::nchw ? Layout::nhwc : Layout::nchw;
}

// Both throw InputError on overflow.
std::int64_t element_count(const Shape& shape);
Bytes byte_count(const Shape& shape, DType dtype);

bool all_are(const Shape& values, std::int64_t value);

// The shape to which both broadcast, as in NumPy, if there is one.
std::optional<Shape> broadcast_shape(Shape left, Shape right);

// Axis i of the result is axis perm[i] of `shape`.
Shape permuted(const Shape& shape, const Shape& perm);
Shape identity_permutation(std::size_t rank);
Shape inverse_permutation(const Shape& perm);

// The permutation that turns a tensor stored in the other layout into one stored in `target`.
Shape permutation_to(Layout target, std::size_t rank);

Shape stored_shape(const Shape& logical, Layout layout);
Shape logical_shape(const Shape& stored, Layout layout);

// The packed stride of each logical axis, in elements.
Shape strides_of(const Shape& logical, Layout layout = Layout::nchw);

// {first, second, rest...} and its inverse.
Shape with_leading(std::int64_t first, std::int64_t second, const Shape& rest);
Shape spatial_axes(const Shape& logical);

// Whether a window can move over it: it has a batch, channels and 1 to 3 spatial axes.
inline bool has_spatial_axes(const Shape& logical) {
  return logical.size() > 2 && logical.size() <= 2 + max_spatial_axes;
}

// "[32,16,172,172]"
std::string format_shape(const Shape& shape);

}  // namespace oomlab
