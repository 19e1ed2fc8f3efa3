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

  // What the device says that it has left.
  virtual Bytes free_bytes() const = 0;

  // A range of addresses with no memory behind them, for an expandable segment.
  virtual std::optional<Address> reserve_addresses(Bytes bytes) = 0;
  // Also unmaps what is still `mapped` in it.
  virtual void release_addresses(Address start, Bytes bytes, Bytes mapped) noexcept = 0;
  // Backs whole pages of such a range: all of them, or none if the device refuses.
  virtual bool map(Address start, Bytes bytes, Bytes page) = 0;
  virtual void unmap(Address start, Bytes bytes) noexcept = 0;
};

// Memory that is only counted. Its addresses rise and are never reused.
class CountedMemory final : public Memory {
 public:
  explicit CountedMemory(Bytes capacity = max_bytes) : free_(capacity) {}

  std::optional<Address> reserve(Bytes bytes) override {
    return map(0, bytes, 0) ? reserve_addresses(bytes) : std::nullopt;
  }
  void release(Address /*region*/, Bytes bytes) noexcept override { free_ += bytes; }
  Bytes free_bytes() const override { return free_; }

  std::optional<Address> reserve_addresses(Bytes bytes) override {
    const Address start = next_;
    next_ += round_up(bytes);
    return start;
  }
  void release_addresses(Address /*start*/, Bytes /*bytes*/, Bytes mapped) noexcept override {
    free_ += mapped;
  }
  bool map(Address /*start*/, Bytes bytes, Bytes /*page*/) override {
    if (bytes > free_) return false;
    free_ -= bytes;
    return true;
  }
  void unmap(Address /*start*/, Bytes bytes) noexcept override { free_ += bytes; }

 private:
  Bytes free_;
  Address next_ = tensor_alignment;
};

}  // namespace oomlab
