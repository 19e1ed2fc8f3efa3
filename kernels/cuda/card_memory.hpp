#pragma once

#include <map>

#include "kernels/memory.hpp"

namespace oomlab {

// Regions come from cudaMalloc, and pages from the driver's virtual memory calls.
class CudaMemory final : public Memory {
 public:
  explicit CudaMemory(int index) : index_(index) {}

  std::optional<Address> reserve(Bytes bytes) override;
  void release(Address region, Bytes bytes) noexcept override;
  Bytes free_bytes() const override;

  std::optional<Address> reserve_addresses(Bytes bytes) override;
  void release_addresses(Address start, Bytes bytes, Bytes mapped) noexcept override;
  bool map(Address start, Bytes bytes, Bytes page) override;
  void unmap(Address start, Bytes bytes) noexcept override;

 private:
  int index_;
  std::map<Address, Bytes> pages_;
};

}  // namespace oomlab
