#include "core/tensor.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace oomlab {

std::int64_t element_count(const Shape& shape) {
  Bytes count = 1;
  for (const std::int64_t size : shape) count = checked_multiply(count, static_cast<Bytes>(size));
  return static_cast<std::int64_t>(count);
}

Bytes byte_count(const Shape& shape, DType dtype) {
  return checked_multiply(static_cast<Bytes>(element_count(shape)), size_of(dtype));
}

bool all_are(const Shape& values, std::int64_t value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

std::optional<Shape> broadcast_shape(Shape left, Shape right) {
  if (left.size() < right.size()) std::swap(left, right);
  right.insert(right.begin(), left.size() - right.size(), 1);
  for (std::size_t axis = 0; axis < left.size(); ++axis) {
    if (left[axis] == 1) left[axis] = right[axis];
    if (right[axis] != 1 && right[axis] != left[axis]) return std::nullopt;
  }
  return left;
}

Shape permuted(const Shape& shape, const Shape& perm) {
  Shape result;
  result.reserve(perm.size());
  for (const std::int64_t axis : perm) result.push_back(shape.at(axis));
  return result;
}

Shape identity_permutation(std::size_t rank) {
  Shape perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  return perm;
}

Shape inverse_permutation(const Shape& perm) {
  Shape inverse(perm.size());
  for (std::size_t axis = 0; axis < perm.size(); ++axis) {
    inverse.at(perm[axis]) = static_cast<std::int64_t>(axis);
  }
  return inverse;
}

Shape permutation_to(Layout target, std::size_t rank) {
  Shape perm = identity_permutation(rank);
  if (rank < 3) return perm;
  std::rotate(perm.begin() + 1, target == Layout::nhwc ? perm.begin() + 2 : perm.end() - 1,
              perm.end());
  return perm;
}

Shape stored_shape(const Shape& logical, Layout layout) {
  if (layout == Layout::nchw) return logical;
  return permuted(logical, permutation_to(Layout::nhwc, logical.size()));
}

Shape logical_shape(const Shape& stored, Layout layout) {
  if (layout == Layout::nchw) return stored;
  return permuted(stored, permutation_to(Layout::nchw, stored.size()));
}

Shape strides_of(const Shape& logical, Layout layout) {
  const Shape stored = stored_shape(logical, layout);
  Shape strides(stored.size(), 1);
  for (std::size_t axis = stored.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * stored[axis];
  }
  return logical_shape(strides, layout);
}

Shape with_leading(std::int64_t first, std::int64_t second, const Shape& rest) {
  Shape shape(rest.size() + 2);
  shape[0] = first;
  shape[1] = second;
  std::ranges::copy(rest, shape.begin() + 2);
  return shape;
}

Shape spatial_axes(const Shape& logical) { return {logical.begin() + 2, logical.end()}; }

std::string format_shape(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

}  // namespace oomlab
