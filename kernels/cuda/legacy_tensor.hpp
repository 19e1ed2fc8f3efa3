#pragma once

#include <vector>

#include "kernels/cudnn/backend.hpp"

// The tensor descriptors of cuDNN's calls that predate its graph API.

namespace oomlab {

using LegacyTensor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

LegacyTensor make_legacy_tensor();

// Of a tensor without gaps. Throws Unsupported if it has 2^31 elements or more.
LegacyTensor describe_legacy_tensor(DType dtype, const Shape& dimensions, const Shape& strides);

// Throws Unsupported if a value does not fit.
std::vector<int> legacy_integers(const Shape& values);

}  // namespace oomlab
