#include "kernels/cpu/host_memory.hpp"

#include <algorithm>
#include <fstream>

#include <sys/mman.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace oomlab {
namespace {

namespace fs = std::filesystem;

// Nullopt for a missing file, and for "max".
std::optional<Bytes> read_number(const fs::path& file) {
  Bytes value = 0;
  if (std::ifstream(file) >> value) return value;
  return std::nullopt;
}

std::optional<Bytes> read_field(const fs::path& file, std::string_view key) {
  std::ifstream stream(file);
  Bytes value = 0;
  for (std::string word; stream >> word;) {
    if (word == key && stream >> value) return value;
  }
  return std::nullopt;
}

struct CgroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* droppable_cache;  // a key of memory.stat
};
constexpr CgroupFiles cgroup_v1{"sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                "memory.usage_in_bytes", "total_inactive_file"};
constexpr CgroupFiles cgroup_v2{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"};
// Past memory.high nothing is killed, but without swap the process all but stops.
constexpr CgroupFiles cgroup_v2_high{"sys/fs/cgroup", "memory.high", "memory.current",
                                     "inactive_file"};

// A container sees its own group at the mount point, so missing folders are passed over.
void apply_cgroup(const fs::path& root, const CgroupFiles& files, const fs::path& group,
                  MemoryBudget& budget) {
  for (fs::path level = group.relative_path();; level = level.parent_path()) {
    const fs::path folder = root / files.mount / level;
    if (const std::optional<Bytes> limit = read_number(folder / files.limit)) {
      const Bytes used = saturating_subtract(
          read_number(folder / files.usage).value_or(0),
          read_field(folder / "memory.stat", files.droppable_cache).value_or(0));
      budget.total = std::min(budget.total, *limit);
      budget.available = std::min(budget.available, saturating_subtract(*limit, used));
    }
    if (level.empty()) return;
  }
}

Bytes page_bytes() { return static_cast<Bytes>(::sysconf(_SC_PAGESIZE)); }

Bytes whole_pages(Bytes bytes) {
  return round_down(std::max<Bytes>(bytes, 1) + page_bytes() - 1, page_bytes());
}

}  // namespace

Bytes MemoryBudget::usable() const {
  const Bytes margin = std::max(available / 10, std::min(256_MiB, available / 2));
  return round_down(available - margin, 1_MiB);
}

MemoryBudget read_memory_budget(const fs::path& root) {
  const fs::path meminfo = root / "proc/meminfo";
  const std::optional<Bytes> total = read_field(meminfo, "MemTotal:");
  const std::optional<Bytes> available = read_field(meminfo, "MemAvailable:");
  if (!total || !available) {
    throw DeviceError("{} does not give MemTotal and MemAvailable", meminfo.string());
  }
  MemoryBudget budget{checked_multiply(*total, 1_KiB), checked_multiply(*available, 1_KiB)};

  std::ifstream groups(root / "proc/self/cgroup");
  std::string hierarchy, controllers, group;
  while (std::getline(groups, hierarchy, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (controllers.empty()) {
      apply_cgroup(root, cgroup_v2, group, budget);
      apply_cgroup(root, cgroup_v2_high, group, budget);
    } else if (contains(controllers, "memory")) {
      apply_cgroup(root, cgroup_v1, group, budget);
    }
  }
  return budget;
}

Bytes resident_bytes() {
  const std::optional<Bytes> resident = read_field("/proc/self/status", "VmRSS:");
  if (!resident) throw DeviceError("/proc/self/status does not give VmRSS");
  return checked_multiply(*resident, 1_KiB);
}

std::optional<Address> HostMemory::reserve(Bytes bytes) {
  if (bytes > free_) return std::nullopt;
  // Under an address-space limit, a region must leave room for the heap and for generated code.
  constexpr Bytes headroom = 64_MiB;
  const Bytes length = whole_pages(bytes);
  void* region = ::mmap(nullptr, length + headroom, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (region == MAP_FAILED) return std::nullopt;
  ::munmap(static_cast<char*>(region) + length, headroom);
  ::madvise(region, length, MADV_HUGEPAGE);  // only advice: a kernel without them refuses it
  free_ -= bytes;
  return reinterpret_cast<Address>(region);
}

void HostMemory::release(Address region, Bytes bytes) noexcept {
  ::munmap(reinterpret_cast<void*>(region), whole_pages(bytes));
  free_ += bytes;
}

std::optional<Address> HostMemory::reserve_addresses(Bytes bytes) {
  void* range =
      ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return std::nullopt;
  ::madvise(range, bytes, MADV_HUGEPAGE);
  return reinterpret_cast<Address>(range);
}

void HostMemory::release_addresses(Address start, Bytes bytes, Bytes mapped) noexcept {
  ::munmap(reinterpret_cast<void*>(start), bytes);
  free_ += mapped;
}

bool HostMemory::map(Address start, Bytes bytes, Bytes /*page*/) {
  if (bytes > free_) return false;
  if (::mprotect(reinterpret_cast<void*>(start), bytes, PROT_READ | PROT_WRITE) != 0) return false;
  free_ -= bytes;
  return true;
}

void HostMemory::unmap(Address start, Bytes bytes) noexcept {
  // The first call gives the memory back. The second only makes a stray access fault.
  ::madvise(reinterpret_cast<void*>(start), bytes, MADV_DONTNEED);
  ::mprotect(reinterpret_cast<void*>(start), bytes, PROT_NONE);
  free_ += bytes;
}

void HostMemory::touch(Address start, Bytes bytes) {
  if (bytes == 0) return;
  const Bytes page = page_bytes();
#pragma omp parallel for schedule(static) if (bytes > 4_MiB)
  for (Address at = round_down(start, page); at < start + bytes; at += page) {
    // One write fault that changes nothing; a read and then a write would take two.
    __atomic_fetch_or(reinterpret_cast<volatile char*>(at), 0, __ATOMIC_RELAXED);
  }
}

}  // namespace oomlab
