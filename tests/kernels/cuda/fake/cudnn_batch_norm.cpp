// cuDNN's legacy batch norm, on the real library's tensor descriptors.

#include <cmath>
#include <functional>

#include "tests/kernels/cuda/fake/cudnn.hpp"

using namespace oomlab;
using namespace oomlab::fake_cuda;

namespace {

using TensorDescriptor = cudnnTensorDescriptor_t;

// Different for each query and mode, so that a mix-up shows.
size_t made_up_size(cudnnBatchNormMode_t mode, TensorDescriptor tensor, size_t per_channel) {
  if (mode != CUDNN_BATCHNORM_SPATIAL_PERSISTENT) return 0;
  return view_of(tensor, nullptr).dimensions[1] * per_channel;
}
constexpr size_t forward_share = 64;
constexpr size_t backward_share = 96;
constexpr size_t reserve_share = 16;

void require_room(cudnnBatchNormMode_t mode, TensorDescriptor tensor, size_t share, void* scratch,
                  size_t bytes) {
  if (bytes < made_up_size(mode, tensor, share)) card().breach("batch norm has too little room");
  card().require_scratch(scratch, bytes, "batch norm's workspace or reserve");
}

// Calls `compute` with the coordinates of each channel in the vectors.
cudnnStatus_t launch_by_channel(cudnnHandle_t handle, const std::vector<View>& views,
                                const std::function<void(const Shape&)>& compute) {
  for (const View& view : views) {
    if (!view.is_allocated("an operand of batch norm")) return CUDNN_STATUS_SUCCESS;
  }
  const Shape& dimensions = views.front().dimensions;
  const Launch launch = begin_launch(object_of<FakeCudnn>(handle).stream,
                                     4 * static_cast<double>(element_count(dimensions)));
  for (Shape channel(dimensions.size()); launch == Launch::compute && channel[1] < dimensions[1];
       ++channel[1]) {
    compute(channel);
  }
  return cudnn_status_of(launch);
}

std::vector<Shape> elements_in(const View& tensor, const Shape& channel) {
  Shape extent = tensor.dimensions;
  extent[1] = 1;
  std::vector<Shape> elements;
  Shape at(extent.size());
  do {
    elements.emplace_back(at)[1] = channel[1];
  } while (advance(at, extent));
  return elements;
}

void normalise(const View& x, const View& y, const Shape& channel, double mean, double factor,
               double bias, const void* alpha, const void* beta) {
  for (const Shape& at : elements_in(x, channel)) {
    y.blend(at, (x.at(at) - mean) * factor + bias, scalar_for(x.dtype, alpha),
            scalar_for(x.dtype, beta));
  }
}

}  // namespace

View fake_cuda::view_of(TensorDescriptor descriptor, const void* data) {
  cudnnDataType_t type{};
  int rank = 0;
  std::vector<int> dimensions(CUDNN_DIM_MAX);
  std::vector<int> strides(CUDNN_DIM_MAX);
  if (cudnnGetTensorNdDescriptor(descriptor, CUDNN_DIM_MAX, &type, &rank, dimensions.data(),
                                 strides.data()) != CUDNN_STATUS_SUCCESS ||
      rank < 4) {
    card().breach("the legacy calls need tensors of four axes or more");
  }
  return {const_cast<void*>(data), dtype_from(type),
          Shape(dimensions.begin(), dimensions.begin() + rank),
          Shape(strides.begin(), strides.begin() + rank)};
}

cudnnStatus_t cudnnCreateTensorDescriptor(TensorDescriptor* descriptor) {
  card().count_handle(1);
  return REAL_CUDNN(cudnnCreateTensorDescriptor)(descriptor);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(TensorDescriptor descriptor) {
  card().count_handle(-1);
  return REAL_CUDNN(cudnnDestroyTensorDescriptor)(descriptor);
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t, TensorDescriptor x,
    TensorDescriptor, TensorDescriptor, TensorDescriptor, cudnnActivationDescriptor_t,
    size_t* bytes) {
  *bytes = made_up_size(mode, x, forward_share);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t, TensorDescriptor x,
    TensorDescriptor, TensorDescriptor, TensorDescriptor, TensorDescriptor, TensorDescriptor,
    cudnnActivationDescriptor_t, size_t* bytes) {
  *bytes = made_up_size(mode, x, backward_share);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t, cudnnActivationDescriptor_t,
    TensorDescriptor x, size_t* bytes) {
  *bytes = made_up_size(mode, x, reserve_share);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t, const void* alpha, const void* beta,
    TensorDescriptor x_shape, const void* x_data, TensorDescriptor y_shape, void* y_data,
    TensorDescriptor vector, const void* scale_data, const void* bias_data, const void* mean_data,
    const void* variance_data, double epsilon) {
  const View x = view_of(x_shape, x_data), y = view_of(y_shape, y_data);
  const View scale = view_of(vector, scale_data), bias = view_of(vector, bias_data);
  const View mean = view_of(vector, mean_data), variance = view_of(vector, variance_data);
  return launch_by_channel(handle, {x, y, scale, bias, mean, variance}, [&](const Shape& channel) {
    normalise(x, y, channel, mean.at(channel),
              scale.at(channel) / std::sqrt(variance.at(channel) + epsilon), bias.at(channel),
              alpha, beta);
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void* alpha,
    const void* beta, TensorDescriptor x_shape, const void* x_data, TensorDescriptor,
    const void* z_data, TensorDescriptor y_shape, void* y_data, TensorDescriptor vector,
    const void* scale_data, const void* bias_data, double momentum, void* running_mean_data,
    void* running_variance_data, double epsilon, void* mean_data, void* inverse_data,
    cudnnActivationDescriptor_t, void* workspace, size_t workspace_bytes, void* reserve,
    size_t reserve_bytes) {
  if (ops != CUDNN_BATCHNORM_OPS_BN || z_data != nullptr) return CUDNN_STATUS_NOT_SUPPORTED;
  require_room(mode, x_shape, forward_share, workspace, workspace_bytes);
  require_room(mode, x_shape, reserve_share, reserve, reserve_bytes);
  const View x = view_of(x_shape, x_data), y = view_of(y_shape, y_data);
  const View scale = view_of(vector, scale_data), bias = view_of(vector, bias_data);
  const View running_mean = view_of(vector, running_mean_data);
  const View running_variance = view_of(vector, running_variance_data);
  const View saved_mean = view_of(vector, mean_data), inverse = view_of(vector, inverse_data);
  const auto train = [&](const Shape& channel) {
    const std::vector<Shape> elements = elements_in(x, channel);
    const auto count = static_cast<double>(elements.size());
    double mean = 0;
    double variance = 0;
    for (const Shape& at : elements) mean += x.at(at) / count;
    for (const Shape& at : elements) variance += std::pow(x.at(at) - mean, 2) / count;
    running_mean.blend(channel, mean, momentum, 1 - momentum);
    running_variance.blend(channel, variance, momentum, 1 - momentum);
    saved_mean.blend(channel, mean);
    inverse.blend(channel, 1 / std::sqrt(variance + epsilon));
    normalise(x, y, channel, mean, scale.at(channel) * inverse.at(channel), bias.at(channel), alpha,
              beta);
  };
  return launch_by_channel(
      handle, {x, y, scale, bias, running_mean, running_variance, saved_mean, inverse}, train);
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void* alpha,
    const void* beta, const void* vector_alpha, const void* vector_beta, TensorDescriptor x_shape,
    const void* x_data, TensorDescriptor, const void*, TensorDescriptor dy_shape,
    const void* dy_data, TensorDescriptor, void* dz_data, TensorDescriptor dx_shape, void* dx_data,
    TensorDescriptor vector, const void* scale_data, const void*, void* dscale_data,
    void* dbias_data, double, const void* mean_data, const void* inverse_data,
    cudnnActivationDescriptor_t, void* workspace, size_t workspace_bytes, void* reserve,
    size_t reserve_bytes) {
  if (ops != CUDNN_BATCHNORM_OPS_BN || dz_data != nullptr) return CUDNN_STATUS_NOT_SUPPORTED;
  require_room(mode, x_shape, backward_share, workspace, workspace_bytes);
  require_room(mode, x_shape, reserve_share, reserve, reserve_bytes);
  const View x = view_of(x_shape, x_data), dy = view_of(dy_shape, dy_data);
  const View dx = view_of(dx_shape, dx_data), scale = view_of(vector, scale_data);
  const View dscale = view_of(vector, dscale_data), dbias = view_of(vector, dbias_data);
  const View mean = view_of(vector, mean_data), inverse = view_of(vector, inverse_data);
  const auto factor = [&](const void* scalar) { return scalar_for(x.dtype, scalar); };
  return launch_by_channel(
      handle, {x, dy, dx, scale, dscale, dbias, mean, inverse}, [&](const Shape& channel) {
        const std::vector<Shape> elements = elements_in(x, channel);
        const auto standard = [&](const Shape& at) {
          return (x.at(at) - mean.at(channel)) * inverse.at(channel);
        };
        double plain = 0;
        double weighted = 0;
        for (const Shape& at : elements) {
          plain += dy.at(at);
          weighted += dy.at(at) * standard(at);
        }
        dbias.blend(channel, plain, factor(vector_alpha), factor(vector_beta));
        dscale.blend(channel, weighted, factor(vector_alpha), factor(vector_beta));
        for (const Shape& at : elements) {
          const double centred =
              dy.at(at) - (plain + weighted * standard(at)) / static_cast<double>(elements.size());
          dx.blend(at, scale.at(channel) * inverse.at(channel) * centred, factor(alpha),
                   factor(beta));
        }
      });
}
