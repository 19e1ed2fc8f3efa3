#include "kernels/cudnn/backend.hpp"

#include <algorithm>
#include <array>

namespace oomlab {
namespace {

bool is_allocation_failure(cudnnStatus_t status) {
  return status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
         status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
}

// Reading the text also clears it.
std::string take_last_cudnn_error() {
  std::array<char, 1024> text{};
  cudnnGetLastErrorString(text.data(), text.size() - 1);
  std::ranges::replace(text, '\n', ' ');
  return std::string(trim(text.data()));
}

std::vector<cudnnBackendDescriptor_t> raw_descriptors(std::span<const BackendDescriptor> owners) {
  std::vector<cudnnBackendDescriptor_t> raw;
  raw.reserve(owners.size());
  for (const BackendDescriptor& owner : owners) raw.push_back(owner.get());
  return raw;
}

}  // namespace

void check_cudnn(cudnnStatus_t status, std::string_view action) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string detail = take_last_cudnn_error();
  const std::string message =
      fmt::format("cuDNN cannot {}: {}{}", action, cudnnGetErrorString(status),
                  detail.empty() ? "" : " (" + detail + ")");
  if (is_allocation_failure(status) || contains(lower(detail), "out of memory")) {
    throw LibraryOutOfMemory("{}", message);
  }
  if (status < CUDNN_STATUS_BAD_PARAM) throw DeviceError("{}", message);
  if (status >= CUDNN_STATUS_INTERNAL_ERROR) throw LibraryFailure("{}", message);
  throw Unsupported("{}", message);
}

cudnnDataType_t cudnn_type_of(DType dtype) {
  if (dtype == DType::f16) return CUDNN_DATA_HALF;
  if (dtype == DType::bf16) return CUDNN_DATA_BFLOAT16;
  return dtype == DType::f64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

BackendDescriptor::BackendDescriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t created = nullptr;
  check_cudnn(cudnnBackendCreateDescriptor(type, &created), "create a descriptor");
  owned_.reset(created);
}

void BackendDescriptor::set_array(Attribute attribute, Type type, std::size_t count,
                                  const void* values) {
  const cudnnStatus_t status =
      cudnnBackendSetAttribute(get(), attribute, type, static_cast<std::int64_t>(count), values);
  if (status == CUDNN_STATUS_SUCCESS) return;
  check_cudnn(status, fmt::format("set attribute {}", static_cast<int>(attribute)));
}

void BackendDescriptor::set(Attribute attribute, std::int64_t value) {
  set(attribute, CUDNN_TYPE_INT64, value);
}

void BackendDescriptor::set(Attribute attribute, const Shape& values) {
  set_array(attribute, CUDNN_TYPE_INT64, values.size(), values.data());
}

void BackendDescriptor::set(Attribute attribute, const BackendDescriptor& child) {
  set(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, child.get());
}

void BackendDescriptor::set(Attribute attribute, std::span<const BackendDescriptor> children) {
  set_array(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, children.size(),
            static_cast<const void*>(raw_descriptors(children).data()));
}

void BackendDescriptor::finalize(std::string_view action) {
  check_cudnn(cudnnBackendFinalize(get()), action);
}

bool BackendDescriptor::try_finalize() {
  const cudnnStatus_t status = cudnnBackendFinalize(get());
  if (status < CUDNN_STATUS_BAD_PARAM || is_allocation_failure(status)) {
    check_cudnn(status, "finalize a descriptor");
    return true;
  }
  take_last_cudnn_error();
  return false;
}

std::size_t BackendDescriptor::read(Attribute attribute, Type type, std::size_t most,
                                    void* values) const {
  std::int64_t count = 0;
  const cudnnStatus_t status = cudnnBackendGetAttribute(
      get(), attribute, type, static_cast<std::int64_t>(most), &count, values);
  if (status != CUDNN_STATUS_SUCCESS) {
    check_cudnn(status, fmt::format("read attribute {}", static_cast<int>(attribute)));
  }
  return static_cast<std::size_t>(count);
}

std::int64_t BackendDescriptor::integer(Attribute attribute) const {
  std::int64_t value = 0;
  read(attribute, CUDNN_TYPE_INT64, 1, &value);
  return value;
}

std::vector<BackendDescriptor> BackendDescriptor::children(Attribute attribute,
                                                           cudnnBackendDescriptorType_t type,
                                                           std::size_t most) const {
  // cuDNN fills in descriptors that the caller has made, and may use fewer than it announced.
  std::vector<BackendDescriptor> made;
  if (most == 0) return made;
  made.reserve(most);
  while (made.size() < most) made.emplace_back(type);
  const std::size_t filled = read(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, most,
                                  static_cast<void*>(raw_descriptors(made).data()));
  while (made.size() > filled) made.pop_back();
  return made;
}

}  // namespace oomlab
