#pragma once

#include <filesystem>

#include "kernels/memory.hpp"

namespace oomlab {

struct MemoryBudget {
  Bytes total = 0;      // the machine's memory, or the tightest cgroup limit
  Bytes available = 0;  // what this process could still take before the kernel kills something

  // `available` less a margin for page tables, the libraries and other processes' growth.
  Bytes usable() const;
};

// From proc/ and sys/fs/cgroup/ under `root`. Throws DeviceError if proc/meminfo is of no use.
MemoryBudget read_memory_budget(const std::filesystem::path& root = "/");

// What this process has in physical memory.
Bytes resident_bytes();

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
