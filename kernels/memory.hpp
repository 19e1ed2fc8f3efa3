#pragma once

#include <cstdint>
#include <optional>

#include "core/bytes.hpp"

namespace oomlab {

using Address = std::uintptr_t;

// Where an allocator gets its regions.
class Memory {
 public:
  virtual ~Memory() = default;

  // A region aligned to 256 bytes, or nullopt if the device refuses it.
  virtual std::optional<Address> reserve(Bytes bytes) = 0;
  virtual void release(Address region, Bytes bytes) noexcept = 0;

  // Part of a region has been handed out. Memory that is backed lazily becomes real here.
  virtual void touch(Address /*start*/, Bytes /*bytes*/) {}
};

// Memory that is only counted. Its addresses rise and are never reused.
class CountedMemory final : public Memory {
 public:
  explicit CountedMemory(Bytes capacity = max_bytes) : free_(capacity) {}

  std::optional<Address> reserve(Bytes bytes) override {
    if (bytes > free_) return std::nullopt;
    free_ -= bytes;
    const Address region = next_;
    next_ += round_up(bytes);
    return region;
  }

  void release(Address /*region*/, Bytes bytes) noexcept override { free_ += bytes; }

 private:
  Bytes free_;
  Address next_ = tensor_alignment;
};

}  // namespace oomlab
