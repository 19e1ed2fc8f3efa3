#pragma once

#include "core/names.hpp"

namespace oomlab {

enum class Pass { forward, backward_data, backward_filter, backward, init };
constexpr Spelling spelling_of(Pass) {
  return {"pass", "forward backward_data backward_filter backward init"};
}

}  // namespace oomlab
