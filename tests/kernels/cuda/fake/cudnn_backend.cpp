// cuDNN's handle and backend API. Descriptors are recorded and passed on to the real library, with
// a description of the card in place of the handle. Only plans are made up.

#include <cstring>

#include "kernels/cudnn/description.hpp"
#include "tests/kernels/cuda/fake/cudnn.hpp"

using namespace oomlab;
using namespace oomlab::fake_cuda;

namespace {

thread_local std::string last_cudnn_error;

cudnnStatus_t refuse_with(cudnnStatus_t status, std::string reason) {
  last_cudnn_error = std::move(reason);
  return status;
}

auto& records() {
  static auto& all = *new std::map<cudnnBackendDescriptor_t, std::shared_ptr<Recorded>>;
  return all;
}

// Null for a descriptor that cuDNN made for itself.
std::shared_ptr<Recorded> record_of(cudnnBackendDescriptor_t descriptor) {
  const std::scoped_lock lock(card().mutex);
  const auto found = records().find(descriptor);
  return found == records().end() ? nullptr : found->second;
}

void record_attribute(Recorded& record, Recorded::Attribute attribute,
                      cudnnBackendAttributeType_t type, std::int64_t count, const void* values) {
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    record.children[attribute] = record_of(*static_cast<const cudnnBackendDescriptor_t*>(values));
  } else if (type == CUDNN_TYPE_FLOAT || type == CUDNN_TYPE_DOUBLE) {
    record.factors[attribute] =
        scalar_for(type == CUDNN_TYPE_FLOAT ? DType::f32 : DType::f64, values);
  } else if (type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE) {
    Shape& integers = record.integers[attribute] = Shape(count);
    std::memcpy(integers.data(), values, count * sizeof(std::int64_t));
  } else if (type == CUDNN_TYPE_DATA_TYPE || type == CUDNN_TYPE_CONVOLUTION_MODE) {
    record.integers[attribute] = {*static_cast<const int*>(values)};
  }
}

// Tells the real library which card is meant, if the graph was given a handle.
cudnnStatus_t describe_card(cudnnBackendDescriptor_t descriptor, const Recorded& record,
                            Recorded::Attribute graph, Recorded::Attribute description) {
  if (!record.children.contains(graph) || record.children.at(graph) == nullptr ||
      !record.child(graph).integers.contains(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)) {
    return CUDNN_STATUS_SUCCESS;
  }
  static auto& described = *new std::map<std::string, BackendDescriptor>;
  const GpuProfile model = card_model();
  if (!described.contains(model.id)) {
    described.emplace(model.id, describe_to_cudnn(model));
    card().count_handle(-1);  // It is the double's own.
  }
  cudnnBackendDescriptor_t raw = described.at(model.id).get();
  return REAL_CUDNN(cudnnBackendSetAttribute)(
      descriptor, description, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<const void*>(&raw));
}

const Recorded& engine_of(const Recorded& plan) {
  return plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).child(CUDNN_ATTR_ENGINECFG_ENGINE);
}

cudnnStatus_t finalize_plan(Recorded& plan) {
  if (!plan.integers.contains(CUDNN_ATTR_EXECUTION_PLAN_HANDLE)) {
    return refuse_with(CUDNN_STATUS_BAD_PARAM, "the plan has no handle");
  }
  if (engine_of(plan).integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX) == number_setting("REFUSE_ENGINE")) {
    return refuse_with(CUDNN_STATUS_NOT_SUPPORTED, "the double refuses this engine");
  }
  plan.workspace_bytes = plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).workspace_bytes;
  ++card().counts.plans;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  if (!card().contexts.contains(card().current)) return CUDNN_STATUS_NOT_INITIALIZED;
  *handle = make_handle<cudnnHandle_t>(FakeCudnn{});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  for (const auto& [descriptor, record] : records()) {
    const auto owner = record->integers.find(CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    if (owner != record->integers.end() &&
        owner->second.front() == reinterpret_cast<std::int64_t>(handle)) {
      card().breach("a plan outlives its handle");
    }
  }
  destroy_handle<FakeCudnn>(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  object_of<FakeCudnn>(handle).stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

void cudnnGetLastErrorString(char* message, size_t size) {
  REAL_CUDNN(cudnnGetLastErrorString)(message, size);
  if (last_cudnn_error.empty()) return;
  *fmt::format_to_n(message, size - 1, "{}", std::exchange(last_cudnn_error, {})).out = '\0';
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  const cudnnStatus_t status = REAL_CUDNN(cudnnBackendCreateDescriptor)(type, descriptor);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  const std::scoped_lock lock(card().mutex);
  if (records().insert_or_assign(*descriptor, std::make_shared<Recorded>(Recorded{type})).second) {
    ++card().counts.open_handles;
  }
  return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  {
    const std::scoped_lock lock(card().mutex);
    card().counts.open_handles -= static_cast<std::int64_t>(records().erase(descriptor));
  }
  return REAL_CUDNN(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  if (type != CUDNN_TYPE_HANDLE) {
    const cudnnStatus_t status =
        REAL_CUDNN(cudnnBackendSetAttribute)(descriptor, attribute, type, count, values);
    if (status != CUDNN_STATUS_SUCCESS) return status;
  }
  if (const auto record = record_of(descriptor); record != nullptr && count > 0) {
    record_attribute(*record, attribute, type, count, values);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t* count, void* values) {
  if (attribute != CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    return REAL_CUDNN(cudnnBackendGetAttribute)(descriptor, attribute, type, most, count, values);
  }
  *count = 1;
  *static_cast<Bytes*>(values) = record_of(descriptor)->workspace_bytes;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  const std::shared_ptr<Recorded> record = record_of(descriptor);
  if (record == nullptr) return REAL_CUDNN(cudnnBackendFinalize)(descriptor);
  if (record->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) return finalize_plan(*record);
  cudnnStatus_t status = describe_card(descriptor, *record, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                                       CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  status = describe_card(descriptor, *record, CUDNN_ATTR_ENGINE_OPERATION_GRAPH,
                         CUDNN_ATTR_ENGINE_DEVICEPROP);
  if (status == CUDNN_STATUS_SUCCESS) status = REAL_CUDNN(cudnnBackendFinalize)(descriptor);
  if (status != CUDNN_STATUS_SUCCESS || record->type != CUDNN_BACKEND_ENGINECFG_DESCRIPTOR) {
    return status;
  }
  std::int64_t count = 0;
  return cudnnBackendGetAttribute(descriptor, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                                  1, &count, &record->workspace_bytes);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_descriptor,
                                  cudnnBackendDescriptor_t pack_descriptor) {
  const Recorded& plan = *record_of(plan_descriptor);
  const Recorded& pack = *record_of(pack_descriptor);
  const Recorded& engine = engine_of(plan);
  if (engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX) == number_setting("FAIL_ENGINE")) {
    return refuse_with(CUDNN_STATUS_EXECUTION_FAILED, "the double fails this engine");
  }
  auto* workspace = reinterpret_cast<void*>(pack.integer(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
  if (!card().require_scratch(workspace, plan.workspace_bytes, "the workspace")) {
    return CUDNN_STATUS_SUCCESS;
  }
  const Recorded& operation =
      engine.child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH).child(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const bool normalises = operation.type == CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR ||
                          operation.type == CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR;
  return (normalises ? execute_norm : execute_convolution)(operation, pack,
                                                           object_of<FakeCudnn>(handle).stream);
}
