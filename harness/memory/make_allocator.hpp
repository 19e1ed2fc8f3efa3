#pragma once

#include <memory>

#include "core/case.hpp"
#include "harness/memory/bfc.hpp"
#include "harness/memory/caching.hpp"

namespace oomlab {

// Each kind reads only its own options.
std::unique_ptr<Allocator> make_allocator(AllocatorKind kind, Memory& memory, Bytes limit,
                                          const BfcOptions& bfc, const CachingOptions& caching);

}  // namespace oomlab
