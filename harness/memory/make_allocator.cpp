#include "harness/memory/make_allocator.hpp"

namespace oomlab {

std::unique_ptr<Allocator> make_allocator(AllocatorKind kind, Memory& memory, Bytes limit,
                                          const BfcOptions& bfc, const CachingOptions& caching) {
  if (kind == AllocatorKind::bfc) return std::make_unique<BfcAllocator>(memory, limit, bfc);
  if (kind == AllocatorKind::plain) return std::make_unique<PlainAllocator>(memory, limit);
  return std::make_unique<CachingAllocator>(memory, limit, caching);
}

}  // namespace oomlab
