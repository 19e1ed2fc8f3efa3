#include "kernels/cuda/legacy_tensor.hpp"

#include <algorithm>
#include <limits>

namespace oomlab {

LegacyTensor make_legacy_tensor() {
  cudnnTensorDescriptor_t created = nullptr;
  check_cudnn(cudnnCreateTensorDescriptor(&created), "create a tensor descriptor");
  return LegacyTensor(created);
}

LegacyTensor describe_legacy_tensor(DType dtype, const Shape& dimensions, const Shape& strides) {
  if (element_count(dimensions) > std::numeric_limits<int>::max()) {
    throw Unsupported("cuDNN's legacy calls take fewer than 2^31 elements, and {} has {}",
                      format_shape(dimensions), format_count(element_count(dimensions)));
  }
  LegacyTensor tensor = make_legacy_tensor();
  check_cudnn(cudnnSetTensorNdDescriptor(
                  tensor.get(), cudnn_type_of(dtype), static_cast<int>(dimensions.size()),
                  legacy_integers(dimensions).data(), legacy_integers(strides).data()),
              "describe a tensor of this shape");
  return tensor;
}

std::vector<int> legacy_integers(const Shape& values) {
  if (std::ranges::max(values) > std::numeric_limits<int>::max()) {
    throw Unsupported("cuDNN's legacy calls take sizes below 2^31, not {}", format_shape(values));
  }
  return {values.begin(), values.end()};
}

}  // namespace oomlab
