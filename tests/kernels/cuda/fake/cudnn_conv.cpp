// A convolution from its descriptors alone. It shares no code with the reference that judges it.

#include <algorithm>
#include <array>

#include "kernels/reference/elements.hpp"
#include "tests/kernels/cuda/fake/cudnn.hpp"

namespace oomlab::fake_cuda {
namespace {

// cuDNN's attributes for the image, filter, feature map, geometry, alpha and beta.
struct Roles {
  std::array<Recorded::Attribute, 6> attributes;
  Role result;
};

Roles roles_of(cudnnBackendDescriptorType_t operation) {
#define ATTRIBUTES(PASS, X, W, Y)                                                                 \
  {                                                                                               \
    CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##X, CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##W, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##Y,                                            \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_CONV_DESC,                                      \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_ALPHA,                                          \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_BETA                                            \
  }
  if (operation == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
    return {ATTRIBUTES(FORWARD, X, W, Y), feature_map};
  }
  if (operation == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    return {ATTRIBUTES(BWD_DATA, DX, W, DY), image};
  }
  return {ATTRIBUTES(BWD_FILTER, X, DW, DY), filter};
#undef ATTRIBUTES
}

// Every pass visits the same triples of elements, and adds the product of two to the third.
std::vector<double> sum_products(const std::array<View, 3>& views, Role result,
                                 const Recorded& geometry) {
  const Shape& stride = geometry.integers.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Shape& dilation = geometry.integers.at(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const Shape& padding = geometry.integers.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  const bool flipped = geometry.integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION;
  const Shape& input = views[image].dimensions;
  Shape window = views[filter].dimensions;
  const std::int64_t group_filters = window[0] / (input[1] / window[1]);
  window[0] = 1;

  const Shape packed = strides_of(views[result].dimensions);
  std::vector<double> sums(element_count(views[result].dimensions));
  std::array<Shape, 3> at{Shape(input.size()), Shape(input.size()), Shape(input.size())};
  Shape tap(input.size());
  do {
    do {
      at[filter] = tap;
      at[filter][0] = at[feature_map][1];
      at[image][0] = at[feature_map][0];
      at[image][1] = at[feature_map][1] / group_filters * window[1] + tap[1];
      bool inside = true;
      for (std::size_t axis = 2; axis < input.size(); ++axis) {
        const std::int64_t offset = flipped ? window[axis] - 1 - tap[axis] : tap[axis];
        at[image][axis] = at[feature_map][axis] * stride[axis - 2] + offset * dilation[axis - 2] -
                          padding[axis - 2];
        inside = inside && at[image][axis] >= 0 && at[image][axis] < input[axis];
      }
      if (!inside) continue;
      double product = 1;
      for (const Role role : {image, filter, feature_map}) {
        if (role != result) product *= views[role].at(at[role]);
      }
      sums[index_of(at[result], packed)] += product;
    } while (advance(tap, window));
  } while (advance(at[feature_map], views[feature_map].dimensions));
  return sums;
}

}  // namespace

std::optional<View> bound_view(const Recorded& tensor, const Recorded& pack) {
  const Shape& uids = pack.integers.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const std::int64_t uid = tensor.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID);
  if (std::ranges::count(uids, uid) != 1) {
    card().breach(fmt::format("uid {} is not in the variant pack exactly once", uid));
    return std::nullopt;
  }
  const Shape& pointers = pack.integers.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  View view{reinterpret_cast<void*>(pointers.at(std::ranges::find(uids, uid) - uids.begin())),
            dtype_from(static_cast<cudnnDataType_t>(tensor.integer(CUDNN_ATTR_TENSOR_DATA_TYPE))),
            tensor.integers.at(CUDNN_ATTR_TENSOR_DIMENSIONS),
            tensor.integers.at(CUDNN_ATTR_TENSOR_STRIDES)};
  if (!view.is_allocated(fmt::format("tensor {}", uid),
                         tensor.integer(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT))) {
    return std::nullopt;
  }
  return view;
}

cudnnStatus_t execute_convolution(const Recorded& operation, const Recorded& pack,
                                  cudaStream_t stream) {
  const auto [attributes, result] = roles_of(operation.type);
  std::array<View, 3> views;
  for (const Role role : {image, filter, feature_map}) {
    const std::optional<View> view = bound_view(operation.child(attributes[role]), pack);
    if (!view) return CUDNN_STATUS_SUCCESS;
    views[role] = *view;
  }
  return convolve(views, result, operation.child(attributes[3]),
                  operation.factors.at(attributes[4]), operation.factors.at(attributes[5]), stream);
}

cudnnStatus_t convolve(const std::array<View, 3>& views, Role result, const Recorded& geometry,
                       double alpha, double beta, cudaStream_t stream) {
  const std::int64_t window = element_count(views[filter].dimensions) / views[filter].dimensions[0];
  const Launch launch =
      begin_launch(stream, static_cast<double>(element_count(views[feature_map].dimensions)) *
                               static_cast<double>(window));
  if (launch != Launch::compute) return cudnn_status_of(launch);

  Shape at(views[result].dimensions.size());
  for (const double sum : sum_products(views, result, geometry)) {
    views[result].blend(at, sum, alpha, beta);
    advance(at, views[result].dimensions);
  }
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace oomlab::fake_cuda
