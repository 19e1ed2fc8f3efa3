#include "harness/memory/case_allocator.hpp"

#include "harness/memory/make_allocator.hpp"

namespace oomlab {
namespace {

BfcOptions bfc_options(const Case& subject, Platform platform) {
  const bool is_old = subject.framework == FrameworkKind::tensorflow0 ||
                      subject.framework == FrameworkKind::tensorflow1;
  return {.allow_growth = subject.memory.allow_growth,
          .garbage_collection =
              subject.memory.garbage_collection.value_or(!is_old && platform == Platform::gpu),
          .first_region_bytes = is_old ? 1_MiB : 2_MiB,
          .backs_off_once = is_old};
}

}  // namespace

AllocatorKind allocator_kind(const Case& subject, Platform platform) {
  const MemoryConditions& conditions = subject.memory;
  if (conditions.allocator) return *conditions.allocator;
  const bool pools = subject.framework != FrameworkKind::none && platform == Platform::gpu;
  if (!pools && !conditions.heap) return AllocatorKind::plain;
  return subject.framework == FrameworkKind::pytorch ? AllocatorKind::caching : AllocatorKind::bfc;
}

std::unique_ptr<Allocator> case_allocator(const Case& subject, Platform platform, Memory& memory,
                                          Bytes limit) {
  return make_allocator(allocator_kind(subject, platform), memory, limit,
                        bfc_options(subject, platform),
                        {parse_alloc_conf(subject.memory.alloc_conf)});
}

}  // namespace oomlab
