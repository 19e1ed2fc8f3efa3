#pragma once

#include <filesystem>

#include "core/bytes.hpp"

// What Linux says of this machine's and this process's memory.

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

}  // namespace oomlab
