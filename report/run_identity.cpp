#include "report/run_identity.hpp"

#include <fmt/format.h>

namespace oomlab {

std::string digest(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string device_identity(const std::string& id, const Json& entry) {
  std::string identity = text_at(entry, "name");
  for (const char* key : {"compute_capability", "cudnn", "onednn"}) {
    if (has(entry, key)) identity += fmt::format(", {} {}", key, text_at(entry, key));
  }
  // A host's memory changes with the job's allowance.
  if (id != "cpu") identity += fmt::format(", {} bytes", text_at(entry, "total_bytes"));
  return identity;
}

std::string run_difference(const Json& theirs, const Json& ours) {
  if (!theirs.is_object()) return "a run that it does not describe";
  for (const char* key : {"command", "oomlab", "devices", "flags", "cases"}) {
    if (text_at(theirs, key) == text_at(ours, key)) continue;
    if (std::string_view(key) == "cases") return "a different case, or other axes";
    return fmt::format("a run that differs in {}: '{}', not '{}'", key, text_at(theirs, key),
                       text_at(ours, key));
  }
  return {};
}

}  // namespace oomlab
