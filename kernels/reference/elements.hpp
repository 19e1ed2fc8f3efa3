#pragma once

#include <cstdint>

#include "core/tensor.hpp"

namespace oomlab {

// One element of a tensor in host memory. Storing rounds to nearest, ties to even.
double load_element(const void* tensor, DType dtype, std::int64_t index);
void store_element(void* tensor, DType dtype, std::int64_t index, double value);

// The logical coordinates of the element at `index` in memory, and back.
Shape coordinates_of(std::int64_t index, const Shape& logical, Layout layout = Layout::nchw);
std::int64_t index_of(const Shape& coordinates, const Shape& strides);

}  // namespace oomlab
