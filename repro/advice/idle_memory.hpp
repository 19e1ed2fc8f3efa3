#pragma once

#include "repro/advice/advice_list.hpp"

namespace oomlab {

// The settings that would make use of memory that the allocator holds idle.
void mend_the_heap(const Situation& facts, AdviceList& advice);

}  // namespace oomlab
