#pragma once

#include <algorithm>

#include "kernels/memory.hpp"

namespace oomlab {

// A device's memory, as if it had no more than `capacity` free.
class CappedMemory final : public Memory {
 public:
  CappedMemory(Memory& device, Bytes capacity) : device_(device), free_(capacity) {}

  std::optional<Address> reserve(Bytes bytes) override {
    const std::optional<Address> region = bytes <= free_ ? device_.reserve(bytes) : std::nullopt;
    if (region) free_ -= bytes;
    return region;
  }
  void release(Address region, Bytes bytes) noexcept override {
    device_.release(region, bytes);
    free_ += bytes;
  }
  void touch(Address start, Bytes bytes) override { device_.touch(start, bytes); }
  Bytes free_bytes() const override { return std::min(free_, device_.free_bytes()); }

  std::optional<Address> reserve_addresses(Bytes bytes) override {
    return device_.reserve_addresses(bytes);
  }
  void release_addresses(Address start, Bytes bytes, Bytes mapped) noexcept override {
    device_.release_addresses(start, bytes, mapped);
    free_ += mapped;
  }
  bool map(Address start, Bytes bytes, Bytes page) override {
    if (bytes > free_ || !device_.map(start, bytes, page)) return false;
    free_ -= bytes;
    return true;
  }
  void unmap(Address start, Bytes bytes) noexcept override {
    device_.unmap(start, bytes);
    free_ += bytes;
  }

 private:
  Memory& device_;
  Bytes free_;
};

}  // namespace oomlab
