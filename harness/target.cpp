#include "harness/target.hpp"

namespace oomlab {

Platform platform_of(const Case& subject, const DeviceInfo& device) {
  return subject.platform.value_or(device.kind == DeviceKind::cpu ? Platform::cpu : Platform::gpu);
}

Bytes limit_of(const Case& subject, const DeviceInfo& device) {
  return subject.memory.limit.value_or(device.usable_bytes);
}

Bytes room_of(const Case& subject, const DeviceInfo& device) {
  return saturating_subtract(limit_of(subject, device), subject.memory.held);
}

}  // namespace oomlab
