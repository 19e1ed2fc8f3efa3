#include "kernels/cudnn/norm_graph.hpp"

namespace oomlab {
namespace {

struct NormTensor {
  BackendDescriptor::Attribute role;
  Slot slot;
  bool is_vector = true;  // one value for each channel
};

constexpr NormTensor training_tensors[] = {
    {CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, Slot::x, false},
    {CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, Slot::y, false},
    {CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, Slot::scale},
    {CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, Slot::bias},
    {CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, Slot::saved_mean},
    {CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, Slot::saved_inverse_deviation},
};

constexpr NormTensor backward_tensors[] = {
    {CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, Slot::x, false},
    {CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, Slot::dy, false},
    {CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, Slot::dx, false},
    {CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, Slot::scale},
    {CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, Slot::saved_mean},
    {CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, Slot::saved_inverse_deviation},
    {CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, Slot::dscale},
    {CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, Slot::dbias},
};

void add_norm_tensors(OpGraph& graph, const BatchNormOp& op, std::span<const NormTensor> tensors) {
  const auto [whole, layout] = norm_input_for_cudnn(op);
  const Shape channels = with_leading(1, op.input[1], Shape(whole.size() - 2, 1));
  for (const auto& [role, slot, is_vector] : tensors) {
    graph.add_tensor(role, slot, is_vector ? accumulator_of(op.dtype) : op.dtype,
                     is_vector ? channels : whole, layout);
  }
}

OpGraph training_graph(const BatchNormOp& op, const CudnnTarget& target) {
  static constexpr auto epsilon = static_cast<float>(BatchNormOp::epsilon);
  OpGraph graph(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR, target);
  graph.operation().set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM);
  graph.operation().set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
                        CUDNN_NORM_FWD_TRAINING);
  add_norm_tensors(graph, op, training_tensors);
  graph.add_constant(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, &epsilon,
                     norm_input_for_cudnn(op).first.size());
  return graph;
}

OpGraph backward_graph(const BatchNormOp& op, const CudnnTarget& target) {
  OpGraph graph(CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR, target);
  graph.operation().set(CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM);
  add_norm_tensors(graph, op, backward_tensors);
  return graph;
}

}  // namespace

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
  OpGraph graph = op.phase == BatchNormOp::Phase::training ? training_graph(op, target)
                                                           : backward_graph(op, target);
  graph.finalize("batch norm");
  return graph;
}

}  // namespace oomlab
