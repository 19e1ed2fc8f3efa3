#pragma once

#include "kernels/memory.hpp"

namespace oomlab {

// Anonymous mappings, which become resident as they are handed out.
class HostMemory final : public Memory {
 public:
  explicit HostMemory(Bytes capacity) : free_(capacity) {}

  std::optional<Address> reserve(Bytes bytes) override;
  void release(Address region, Bytes bytes) noexcept override;
  void touch(Address start, Bytes bytes) override;
  Bytes free_bytes() const override { return free_; }

  std::optional<Address> reserve_addresses(Bytes bytes) override;
  void release_addresses(Address start, Bytes bytes, Bytes mapped) noexcept override;
  bool map(Address start, Bytes bytes, Bytes page) override;
  void unmap(Address start, Bytes bytes) noexcept override;

 private:
  Bytes free_;
};

}  // namespace oomlab
