#include "kernels/cpu/memory_budget.hpp"

#include <algorithm>
#include <fstream>
#include <optional>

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

}  // namespace oomlab
