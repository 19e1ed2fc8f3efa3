#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/cuda/own/transpose.hpp"

namespace oomlab {

// One way to launch a transpose. Without tiles it is a gather.
struct TransposeVariant {
  std::string name;
  std::optional<TilePlan> tiles;
};

// The default first, and at most `limit` of them.
std::vector<TransposeVariant> transpose_variants(const TransposeOp& op,
                                                 std::size_t limit = SIZE_MAX);

}  // namespace oomlab
