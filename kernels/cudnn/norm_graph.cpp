#include "kernels/cudnn/norm_graph.hpp"

namespace oomlab {

std::pair<Shape, Layout> norm_input_for_cudnn(const BatchNormOp& op) {
  Shape logical = op.input;
  while (logical.size() < 4) logical.insert(logical.begin() + 2, 1);
  // Without spatial axes the layouts are the same.
  return {logical, op.input.size() == 2 ? Layout::nchw : op.layout};
}

OpGraph norm_graph(const BatchNormOp& op, const CudnnTarget& target) {
  if (op.phase == BatchNormOp::Phase::inference) {
    throw Unsupported("cuDNN's graph API has no batch norm that infers from a variance");
  }
  const bool trains = op.phase == BatchNormOp::Phase::training;
  OpGraph graph(trains ? CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR
                       : CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR,
                target);
  const std::pair<Shape, Layout> input = norm_input_for_cudnn(op);
  Shape channels(input.first.size(), 1);
  channels[1] = op.input[1];
  const auto add_whole = [&](BackendDescriptor::Attribute role, Slot slot) {
    graph.add_tensor(role, slot, op.dtype, input.first, input.second);
  };
  const auto add_vector = [&](BackendDescriptor::Attribute role, Slot slot) {
    graph.add_tensor(role, slot, accumulator_of(op.dtype), channels, input.second);
  };
  BackendDescriptor& operation = graph.operation();
  operation.set(trains ? CUDNN_ATTR_OPERATION_NORM_FWD_MODE : CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
                CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM);
  if (trains) {
    operation.set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
                  CUDNN_NORM_FWD_TRAINING);
    add_whole(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, Slot::x);
    add_whole(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, Slot::y);
    add_vector(CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, Slot::scale);
    add_vector(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, Slot::bias);
    add_vector(CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, Slot::saved_mean);
    add_vector(CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, Slot::saved_inverse_deviation);
    static constexpr auto epsilon = static_cast<float>(BatchNormOp::epsilon);
    graph.add_constant(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, &epsilon, channels.size());
  } else {
    add_whole(CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, Slot::x);
    add_whole(CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, Slot::dy);
    add_whole(CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, Slot::dx);
    add_vector(CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, Slot::scale);
    add_vector(CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, Slot::saved_mean);
    add_vector(CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, Slot::saved_inverse_deviation);
    add_vector(CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, Slot::dscale);
    add_vector(CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, Slot::dbias);
  }
  graph.finalize("batch norm");
  return graph;
}

}  // namespace oomlab
