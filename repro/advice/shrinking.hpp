#pragma once

#include "repro/advice/advice_list.hpp"

namespace oomlab {

// How to make the failed tensor smaller, by what it is.
void shrink_the_request(const Situation& facts, AdviceList& advice);
// How to make the program's other tensors smaller.
void save_elsewhere(const Situation& facts, AdviceList& advice);

}  // namespace oomlab
