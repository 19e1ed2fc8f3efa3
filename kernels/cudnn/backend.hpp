#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <cudnn.h>

#include "core/errors.hpp"
#include "core/tensor.hpp"
#include "kernels/cudnn/owned.hpp"

namespace oomlab {

// A library accepted a call and then failed. The live device looks for a deeper cause.
class LibraryFailure : public Unsupported {
 public:
  using Unsupported::Unsupported;
};

// Throws LibraryOutOfMemory, DeviceError (cuDNN itself is broken), LibraryFailure or Unsupported,
// with cuDNN's own explanation. `action` completes "cuDNN cannot ...".
void check_cudnn(cudnnStatus_t status, std::string_view action);

cudnnDataType_t cudnn_type_of(DType dtype);

// A descriptor of cuDNN's backend API.
class BackendDescriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit BackendDescriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return owned_.get(); }

  void set_array(Attribute attribute, Type type, std::size_t count, const void* values);
  template <typename Value>
  void set(Attribute attribute, Type type, const Value& value) {
    set_array(attribute, type, 1, static_cast<const void*>(&value));
  }
  void set(Attribute attribute, std::int64_t value);
  void set(Attribute attribute, const Shape& values);
  void set(Attribute attribute, const BackendDescriptor& child);
  void set(Attribute attribute, std::span<const BackendDescriptor> children);

  void finalize(std::string_view action);
  // False if cuDNN does not support what the descriptor describes.
  bool try_finalize();

  // Returns how many values there were.
  std::size_t read(Attribute attribute, Type type, std::size_t most, void* values) const;
  std::int64_t integer(Attribute attribute) const;
  std::vector<BackendDescriptor> children(Attribute attribute, cudnnBackendDescriptorType_t type,
                                          std::size_t most) const;

 private:
  Owned<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor> owned_;
};

}  // namespace oomlab
