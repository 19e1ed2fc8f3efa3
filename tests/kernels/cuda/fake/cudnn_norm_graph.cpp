// The graph API's batch norm. The reference computes it, from each tensor in the role it was given.

#include "kernels/reference/reference.hpp"
#include "tests/kernels/cuda/fake/cudnn.hpp"

namespace oomlab::fake_cuda {

cudnnStatus_t execute_norm(const Recorded& operation, const Recorded& pack, cudaStream_t stream) {
  static const std::map<Recorded::Attribute, Slot> slots{
      {CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, Slot::x},
      {CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, Slot::y},
      {CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, Slot::scale},
      {CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, Slot::bias},
      {CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, Slot::saved_mean},
      {CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, Slot::saved_inverse_deviation},
      {CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, Slot::x},
      {CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, Slot::dy},
      {CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, Slot::dx},
      {CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, Slot::scale},
      {CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, Slot::saved_mean},
      {CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, Slot::saved_inverse_deviation},
      {CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, Slot::dscale},
      {CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, Slot::dbias},
  };
  const bool trains = operation.type == CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR;
  BatchNormOp op{trains ? BatchNormOp::Phase::training : BatchNormOp::Phase::backward};
  Buffers buffers;
  for (const auto& [role, tensor] : operation.children) {
    if (!slots.contains(role)) continue;
    const std::optional<View> view = bound_view(*tensor, pack);
    if (!view) return CUDNN_STATUS_SUCCESS;
    buffers[slots.at(role)] = view->data;
    if (slots.at(role) != Slot::x) continue;
    op.dtype = view->dtype;
    op.layout = view->strides[1] == 1 ? Layout::nhwc : Layout::nchw;
    op.input = view->dimensions;
  }
  std::vector<double> running(op.input[1]);
  buffers[Slot::mean] = buffers[Slot::variance] = running.data();
  const Launch launch = begin_launch(stream, 4 * static_cast<double>(element_count(op.input)));
  if (launch == Launch::compute) run_reference(op, buffers);
  return cudnn_status_of(launch);
}

}  // namespace oomlab::fake_cuda
