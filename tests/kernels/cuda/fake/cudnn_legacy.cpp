// cuDNN's legacy convolutions and cudnnTransformTensor, on the real library's descriptors. Each
// pass supports the algorithms 0, 1 and 5, and its heuristic offers 5, then 0.

#include "tests/kernels/cuda/fake/cudnn.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

using namespace oomlab;
using namespace oomlab::fake_cuda;

namespace {

View filter_view_of(cudnnFilterDescriptor_t descriptor, const void* data) {
  cudnnDataType_t type{};
  cudnnTensorFormat_t format{};
  int rank = 0;
  std::array<int, CUDNN_DIM_MAX> sizes{};
  cudnnGetFilterNdDescriptor(descriptor, CUDNN_DIM_MAX, &type, &format, &rank, sizes.data());
  const Shape dimensions(sizes.begin(), sizes.begin() + rank);
  return {const_cast<void*>(data), dtype_from(type), dimensions,
          strides_of(dimensions, format == CUDNN_TENSOR_NHWC ? Layout::nhwc : Layout::nchw)};
}

Recorded recorded_geometry(cudnnConvolutionDescriptor_t descriptor) {
  std::array<int, 3> padding{}, stride{}, dilation{};
  int rank = 0;
  cudnnConvolutionMode_t mode{};
  cudnnDataType_t type{};
  cudnnGetConvolutionNdDescriptor(descriptor, 3, &rank, padding.data(), stride.data(),
                                  dilation.data(), &mode, &type);
  return {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
          {{CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, Shape(padding.begin(), padding.end())},
           {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, Shape(stride.begin(), stride.end())},
           {CUDNN_ATTR_CONVOLUTION_DILATIONS, Shape(dilation.begin(), dilation.end())},
           {CUDNN_ATTR_CONVOLUTION_CONV_MODE, Shape{mode}}}};
}

cudnnStatus_t legacy_workspace(int algorithm, size_t* bytes) {
  *bytes = static_cast<size_t>(algorithm) * 1000;
  return algorithm <= 1 || algorithm == 5 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

template <typename Listed>
cudnnStatus_t legacy_heuristic(int* count, Listed* results) {
  *count = 0;
  for (const int algorithm : {5, 5, 0, 2}) {
    Listed& entry = results[(*count)++];
    entry.algo = static_cast<decltype(entry.algo)>(algorithm);
    entry.status = legacy_workspace(algorithm, &entry.memory);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t legacy_convolve(cudnnHandle_t handle, const std::array<View, 3>& views, Role result,
                              cudnnConvolutionDescriptor_t geometry, int algorithm, void* workspace,
                              size_t workspace_bytes, const void* alpha, const void* beta) {
  size_t needed = 0;
  int groups = 0;
  cudnnGetConvolutionGroupCount(geometry, &groups);
  if (legacy_workspace(algorithm, &needed) != CUDNN_STATUS_SUCCESS || workspace_bytes < needed ||
      views[filter].dimensions[1] * groups != views[image].dimensions[1]) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  card().require_scratch(workspace, workspace_bytes, "a legacy algorithm's workspace");
  for (const View& view : views) view.is_allocated("an operand of a legacy convolution");
  const DType dtype = views[result].dtype;
  return convolve(views, result, recorded_geometry(geometry), scalar_for(dtype, alpha),
                  scalar_for(dtype, beta), object_of<FakeCudnn>(handle).stream);
}

using Image = cudnnTensorDescriptor_t;
using Weights = cudnnFilterDescriptor_t;
using Geometry = cudnnConvolutionDescriptor_t;

}  // namespace

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t, Image, Weights, Geometry, Image,
                                                     int, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* results) {
  return legacy_heuristic(count, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, Image, Weights, Geometry,
                                                      Image, cudnnConvolutionFwdAlgo_t algorithm,
                                                      size_t* bytes) {
  return legacy_workspace(algorithm, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, Image x_shape,
                                      const void* x, Weights w_shape, const void* w,
                                      Geometry geometry, cudnnConvolutionFwdAlgo_t algorithm,
                                      void* workspace, size_t workspace_bytes, const void* beta,
                                      Image y_shape, void* y) {
  return legacy_convolve(handle,
                         {view_of(x_shape, x), filter_view_of(w_shape, w), view_of(y_shape, y)},
                         feature_map, geometry, algorithm, workspace, workspace_bytes, alpha, beta);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t, Weights, Image, Geometry, Image, int, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return legacy_heuristic(count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t, Weights, Image, Geometry,
                                                           Image,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm,
                                                           size_t* bytes) {
  return legacy_workspace(algorithm, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, Weights w_shape,
                                           const void* w, Image y_shape, const void* y,
                                           Geometry geometry,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t workspace_bytes, const void* beta, Image x_shape,
                                           void* x) {
  return legacy_convolve(handle,
                         {view_of(x_shape, x), filter_view_of(w_shape, w), view_of(y_shape, y)},
                         image, geometry, algorithm, workspace, workspace_bytes, alpha, beta);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t, Image, Image, Geometry, Weights, int, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return legacy_heuristic(count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t, Image, Image, Geometry, Weights, cudnnConvolutionBwdFilterAlgo_t algorithm,
    size_t* bytes) {
  return legacy_workspace(algorithm, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, Image x_shape,
                                             const void* x, Image y_shape, const void* y,
                                             Geometry geometry,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void* workspace, size_t workspace_bytes,
                                             const void* beta, Weights w_shape, void* w) {
  return legacy_convolve(handle,
                         {view_of(x_shape, x), filter_view_of(w_shape, w), view_of(y_shape, y)},
                         filter, geometry, algorithm, workspace, workspace_bytes, alpha, beta);
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void* alpha, Image x_shape,
                                   const void* x_data, const void* beta, Image y_shape,
                                   void* y_data) {
  const View x = view_of(x_shape, x_data), y = view_of(y_shape, y_data);
  if (x.dimensions != y.dimensions) return CUDNN_STATUS_BAD_PARAM;
  if (!x.is_allocated("a transform's x") || !y.is_allocated("its y")) return CUDNN_STATUS_SUCCESS;
  const Launch launch = begin_launch(object_of<FakeCudnn>(handle).stream,
                                     8 * static_cast<double>(element_count(x.dimensions)));
  if (launch != Launch::compute) return cudnn_status_of(launch);
  Shape at(x.dimensions.size());
  do {
    y.blend(at, x.at(at), scalar_for(x.dtype, alpha), scalar_for(x.dtype, beta));
  } while (advance(at, x.dimensions));
  return CUDNN_STATUS_SUCCESS;
}
