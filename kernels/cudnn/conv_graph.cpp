#include "kernels/cudnn/conv_graph.hpp"

#include <array>

namespace oomlab {
namespace {

// cuDNN has an operation, with attributes of its own, for each pass.
struct PassAttributes {
  cudnnBackendDescriptorType_t operation;
  std::array<Slot, 3> slots;
  std::array<BackendDescriptor::Attribute, 3> tensors;
  BackendDescriptor::Attribute convolution, alpha, beta;
};

const PassAttributes& attributes_of(Pass pass) {
  static constexpr PassAttributes forward{
      CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
      {Slot::x, Slot::w, Slot::y},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
  static constexpr PassAttributes backward_data{
      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
      {Slot::dx, Slot::w, Slot::dy},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};
  static constexpr PassAttributes backward_filter{
      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
      {Slot::x, Slot::dw, Slot::dy},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};
  if (pass == Pass::forward) return forward;
  return pass == Pass::backward_data ? backward_data : backward_filter;
}

BackendDescriptor conv_geometry(const ConvOp& op) {
  BackendDescriptor geometry(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  geometry.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
               cudnn_type_of(accumulator_of(op.dtype)));
  geometry.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION);
  geometry.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(op.kernel));
  geometry.set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, op.pad_before);
  geometry.set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, op.pad_after);
  geometry.set(CUDNN_ATTR_CONVOLUTION_DILATIONS, op.dilation);
  geometry.set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, op.stride);
  geometry.finalize("describe this stride, padding and dilation");
  return geometry;
}

}  // namespace

OpGraph conv_graph(const ConvOp& op, const CudnnTarget& target) {
  const PassAttributes& attributes = attributes_of(op.pass);
  OpGraph graph(attributes.operation, target);
  // The group count follows from the filter's channels.
  const std::array shapes{op.input, op.filter(), op.output()};
  for (std::size_t role = 0; role < shapes.size(); ++role) {
    graph.add_tensor(attributes.tensors[role], attributes.slots[role], op.dtype, shapes[role],
                     op.layout);
  }
  graph.add_part(attributes.convolution, conv_geometry(op));
  if (op.dtype == DType::f64) {
    graph.operation().set(attributes.alpha, CUDNN_TYPE_DOUBLE, 1.0);
    graph.operation().set(attributes.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    graph.operation().set(attributes.alpha, CUDNN_TYPE_FLOAT, 1.0F);
    graph.operation().set(attributes.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  graph.finalize("convolution");
  return graph;
}

}  // namespace oomlab
