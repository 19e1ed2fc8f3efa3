#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/op.hpp"

namespace oomlab::testing {

inline constexpr std::array all_dtypes{DType::f32, DType::f16, DType::bf16, DType::f64};
inline constexpr std::array product_passes{Pass::forward, Pass::backward_data,
                                           Pass::backward_filter};

// Awkward cases of the ops that every device computes with kernels of our own.
inline std::vector<Op> sample_simple_ops(DType dtype) {
  std::vector<Op> ops{
      TransposeOp{dtype, {7}, {0}},
      TransposeOp{dtype, {1, 1}, {1, 0}},
      TransposeOp{dtype, {131, 67}, {1, 0}},
      TransposeOp{dtype, {2, 136, 152}, {0, 2, 1}},
      TransposeOp{dtype, {2, 3, 41, 71}, {0, 2, 3, 1}},
      TransposeOp{dtype, {2, 41, 71, 3}, {0, 3, 1, 2}},
      TransposeOp{dtype, {3, 5, 16}, {1, 0, 2}},
      TransposeOp{dtype, {2, 3, 2, 3, 2, 3, 2, 5}, {7, 5, 3, 1, 6, 4, 2, 0}},
      TransposeOp{dtype, {2, 3, 2, 3, 2, 3, 2, 5}, {6, 5, 4, 3, 2, 1, 0, 7}},
      PadOp{dtype, {2, 3, 5, 7}, {0, 0, 0, 1}, {0, 0, 1, 2}},
      PadOp{dtype, {2, 5, 7, 8}, {0, 1, -2, 0}, {0, -1, 3, 0}},
      PadOp{dtype, {3, 1, 4}, {-1, 2, 1}, {1, 0, -1}},
      PadOp{dtype, {4, 3}, {0, -2}, {0, 0}},
      PadOp{dtype, {2, 3}, {-3, 0}, {4, 0}},
      PadOp{dtype, {3, 11'003}, {1, 5}, {0, 2}},
      FillOp{dtype, 1, 3, -1, 1},
      FillOp{dtype, 40'003, 7, 0.25F, 3},
  };
  Shape perm{0, 1, 2, 3};
  while (std::ranges::next_permutation(perm).found) {
    ops.emplace_back(TransposeOp{dtype, {3, 1, 9, 10}, perm});
    ops.emplace_back(TransposeOp{dtype, {5, 2, 3, 4}, perm});
  }
  for (const bool inverse : {false, true}) {
    for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
      ops.emplace_back(
          SpaceToBatchOp{inverse, dtype, layout, {2, 8, 7, 9}, {2, 3}, {1, 4}, {2, 2}});
      ops.emplace_back(
          SpaceToBatchOp{inverse, dtype, layout, {3, 1, 1, 10}, {1, 4}, {0, 0}, {0, 2}});
      ops.emplace_back(
          SpaceToBatchOp{inverse, dtype, layout, {1, 3, 3, 4, 5}, {2, 1, 6}, {1, 1, 0}, {0, 0, 1}});
    }
  }
  for (const Pass pass : {Pass::forward, Pass::backward}) {
    for (const Shape& size : {Shape{3, 5, 37}, Shape{701, 51, 1}, Shape{3, 1030, 1},
                              Shape{9, 3, 1301}, Shape{7, 4, 3}}) {
      ops.emplace_back(BiasOp{pass, dtype, size[0], size[1], size[2]});
    }
  }
  return ops;
}

}  // namespace oomlab::testing
