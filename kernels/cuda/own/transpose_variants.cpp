#include "kernels/cuda/own/transpose_variants.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

#include <fmt/format.h>

#include "kernels/walk.hpp"

namespace oomlab {
namespace {

struct TileShape {
  int bytes;      // of a tile; a narrow matrix stretches the other side to keep this
  int row_bytes;  // of one of its rows, in a matrix that is wide both ways
  int threads;
};

// The first is the default. The order is assumed, not yet measured on a card.
constexpr TileShape tile_shapes[] = {
    {16'384, 256, 128}, {16'384, 256, 256}, {16'384, 128, 128}, {32'768, 256, 256},
    {32'768, 512, 256}, {8'192, 128, 128},  {8'192, 256, 64},
};

constexpr int band_bytes = TilePlan::band_chunks * chunk_bytes;
// Shorter columns are written as one run, unless they are whole bands anyway.
constexpr int longest_run_column_bytes = 512;
// A block for each smaller matrix would leave most of its threads idle.
constexpr int smallest_tiled_matrix_bytes = 1024;

// How far past a multiple of `boundary` a row or column of any matrix in the stack may start.
int largest_lead(const MatrixStack& stack, const WalkAxis& side, std::int64_t WalkAxis::* stride,
                 int boundary) {
  std::int64_t common = std::gcd(side.*stride, boundary);
  for (const WalkAxis& axis : stack.outer) common = std::gcd(common, axis.*stride);
  return boundary - static_cast<int>(common);
}

void choose_tile(TilePlan& plan, const MatrixStack& stack, const TileShape& shape, int size) {
  const int chunk = chunk_bytes / size;
  const int band = band_bytes / size;
  const int area = shape.bytes / size;
  const auto other_side = [&](int side) { return std::max(band, area / side / band * band); };

  plan.writes_run = plan.y_stride == plan.rows && plan.rows % band != 0 &&
                    plan.rows * size <= longest_run_column_bytes;
  int width = shape.row_bytes / size;
  if (plan.writes_run) {
    plan.height = static_cast<int>(plan.rows);
    plan.run_rows = SmallDivisor(plan.height);
    plan.run_reciprocal = static_cast<int>(parts_of(1 << TilePlan::reciprocal_bits, plan.rows));
    width = other_side(plan.height);
  } else {
    plan.halo = largest_lead(stack, stack.columns, &WalkAxis::whole_stride, sector_bytes / size);
    if (plan.columns <= width + width / 2) width = static_cast<int>(plan.columns);
    // Rows that are fetched one by one take whole chunks, however short they are.
    plan.height = other_side(plan.x_stride == width ? width : std::max(width, 4 * chunk));
    if (const std::int64_t needed = parts_of(plan.rows + plan.halo, band) * band;
        needed < plan.height) {
      plan.height = static_cast<int>(needed);
      width = std::max(width, other_side(plan.height));
    }
  }
  plan.width = SmallDivisor(at_most(plan.columns, width));
  plan.reads_run = plan.x_stride == plan.width.value();
}

// Returns the bytes needed.
int lay_out_shared_memory(TilePlan& plan, const MatrixStack& stack, int size) {
  const int chunk = chunk_bytes / size;
  plan.pitch = plan.width.value();
  if (!plan.reads_run) {
    const int lead = largest_lead(stack, stack.rows, &WalkAxis::window_stride, chunk);
    plan.row_chunks = SmallDivisor(static_cast<int>(parts_of(lead + plan.width.value(), chunk)));
    plan.pitch = plan.row_chunks.value() * chunk + static_cast<int>(plan.x_stride % chunk);
  }
  // Neighbours in a band read `pitch` chunks apart, so the three bits of the chunk's number above
  // the pitch's zeros tell them apart. Those that do not choose a bank are folded onto those that
  // do.
  constexpr int bank_bits = 3;
  const int zeros = std::countr_zero(static_cast<unsigned>(plan.pitch));
  plan.swizzle_shift = std::max(zeros, bank_bits);
  plan.swizzle_mask = ((1 << std::min(zeros, bank_bits)) - 1) * chunk_bytes;

  const int elements = chunk + (plan.height + plan.halo) * plan.pitch;
  return static_cast<int>(parts_of(elements, band_bytes / size)) * band_bytes;
}

TilePlan plan_tiles(const MatrixStack& stack, std::int64_t count, const TileShape& shape,
                    int size) {
  TilePlan plan{.count = count,
                .rows = stack.rows.extent,
                .columns = stack.columns.extent,
                .x_stride = stack.rows.window_stride,
                .y_stride = stack.columns.whole_stride};
  for (const WalkAxis& axis : std::views::reverse(stack.outer)) {
    plan.outer[plan.outer_rank++] = {Divisor(axis.extent), axis.window_stride, axis.whole_stride};
  }
  choose_tile(plan, stack, shape, size);
  const std::int64_t down = parts_of(plan.rows + plan.halo, plan.height);
  const std::int64_t across = parts_of(plan.columns, plan.width.value());
  plan.rows_first = down <= across;
  plan.short_tiles = Divisor(std::min(down, across));
  plan.long_tiles = Divisor(std::max(down, across));
  plan.grid = {count / (plan.rows * plan.columns) * down * across, shape.threads,
               lay_out_shared_memory(plan, stack, size)};
  return plan;
}

}  // namespace

std::vector<TransposeVariant> transpose_variants(const TransposeOp& op, std::size_t limit) {
  const TransposeVariant gather{"gather", std::nullopt};
  const Walk walk = walk_of(op);
  if (walk.count() == 0 || keeps_innermost_axis(walk)) return {gather};
  const MatrixStack stack = matrices_of(walk);
  const auto size = static_cast<int>(size_of(op.dtype));
  if (stack.rows.extent * stack.columns.extent * size < smallest_tiled_matrix_bytes)
    return {gather};

  std::vector<TransposeVariant> variants;
  for (const TileShape& shape : tile_shapes) {
    if (variants.size() == limit) break;
    const TilePlan plan = plan_tiles(stack, walk.count(), shape, size);
    std::string name = fmt::format("tile{}x{}t{}", plan.height, plan.width.value(), shape.threads);
    if (plan.grid.shared_bytes <= shared_bytes_without_opt_in &&
        std::ranges::find(variants, name, &TransposeVariant::name) == variants.end()) {
      variants.push_back({std::move(name), plan});
    }
  }
  return variants;
}

}  // namespace oomlab
