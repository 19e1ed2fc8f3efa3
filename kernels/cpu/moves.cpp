#include <cstring>
#include <utility>

#include "kernels/cpu/family.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/walk.hpp"

// Transpose, pad and space-to-batch. Elements are moved as unsigned integers of their size.

namespace oomlab {
namespace {

// Where a row of a walk starts, and what its outer axes add to the innermost one's position.
struct RowStart {
  std::int64_t whole = 0, window = 0, position = 0;
  bool has_partner = true;
};

// An odometer over the first `rank` axes.
class RowCursor {
 public:
  RowCursor(const std::vector<WalkAxis>& axes, std::size_t rank, std::int64_t row)
      : axes_(axes.data()), rank_(rank) {
    for (std::size_t axis = rank; axis-- > 0; row /= axes[axis].extent) {
      coordinates_.at(axis) = row % axes[axis].extent;
    }
  }

  RowStart start() const {
    RowStart row;
    for (std::size_t index = 0; index < rank_; ++index) {
      const WalkAxis& axis = axes_[index];
      row.whole += coordinates_[index] * axis.whole_stride;
      row.window += coordinates_[index] * axis.window_stride;
      row.position = (axis.continues ? row.position : 0) + coordinates_[index] * axis.step;
      row.has_partner &= row.position >= axis.first && row.position < axis.end;
    }
    return row;
  }

  void advance() {
    for (std::size_t axis = rank_; axis-- > 0;) {
      if (++coordinates_[axis] < axes_[axis].extent) return;
      coordinates_[axis] = 0;
    }
  }

 private:
  const WalkAxis* axes_;
  std::size_t rank_;
  std::array<std::int64_t, TransposeOp::max_rank + 1> coordinates_{};
};

template <typename T>
void copy_strided(const T* from, std::int64_t from_stride, T* to, std::int64_t to_stride,
                  std::int64_t count) {
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * sizeof(T));
    return;
  }
  for (std::int64_t index = 0; index < count; ++index)
    to[index * to_stride] = from[index * from_stride];
}

// The elements [begin, end) of one row.
template <typename T>
void move_row(const Walk& walk, const RowStart& row, std::int64_t begin, std::int64_t end,
              const T* x, T* y) {
  const WalkAxis& axis = walk.axes.back();
  const auto reaching = [&](std::int64_t position) {
    const std::int64_t coordinate =
        axis.continues ? parts_of(position - row.position, axis.step) : position;
    return std::clamp(coordinate, begin, end);
  };
  const std::int64_t first = row.has_partner ? reaching(axis.first) : end;
  const std::int64_t last = row.has_partner ? reaching(axis.end) : end;
  const std::int64_t whole = row.whole + first * axis.whole_stride;
  const std::int64_t window = walk.window_offset + row.window + first * axis.window_stride;
  if (walk.writes_window) {
    if (first < last)
      copy_strided(x + whole, axis.whole_stride, y + window, axis.window_stride, last - first);
    return;
  }
  if (first < last)
    copy_strided(x + window, axis.window_stride, y + whole, axis.whole_stride, last - first);
  for (std::int64_t at = begin; at < first; ++at) y[row.whole + at * axis.whole_stride] = 0;
  for (std::int64_t at = last; at < end; ++at) y[row.whole + at * axis.whole_stride] = 0;
}

template <typename T>
void run_walk(const Walk& walk, const T* x, T* y) {
  const std::int64_t count = walk.count();
  const std::int64_t width = walk.axes.back().extent;
#pragma omp parallel for schedule(static) if (count > elements_worth_threads)
  for (std::int64_t start = 0; start < count; start += elements_worth_threads) {
    RowCursor cursor(walk.axes, walk.axes.size() - 1, start / width);
    std::int64_t left = std::min(elements_worth_threads, count - start);
    for (std::int64_t begin = start % width; left > 0; begin = 0, cursor.advance()) {
      const std::int64_t end = std::min(width, begin + left);
      move_row(walk, cursor.start(), begin, end, x, y);
      left -= end - begin;
    }
  }
}

// A square that is transposed in 16-byte registers, which every 64-bit CPU has.
template <typename T>
struct Square {
  static constexpr std::int64_t side = 16 / sizeof(T);
  using Row [[gnu::vector_size(16)]] = T;

  template <std::size_t Start, std::size_t... Lane>
  static Row interleave(Row even, Row odd, std::index_sequence<Lane...> /*lanes*/) {
    return Row{(Lane % 2 == 0 ? even[Start + Lane / 2] : odd[Start + Lane / 2])...};
  }

  static void transpose(const T* x, std::int64_t x_stride, T* y, std::int64_t y_stride) {
    constexpr std::make_index_sequence<side> lanes;
    Row rows[side];
    Row next[side];
    for (std::int64_t row = 0; row < side; ++row)
      std::memcpy(&rows[row], x + row * x_stride, sizeof(Row));
    for (std::int64_t round = 1; round < side; round *= 2) {
      for (std::int64_t row = 0; row < side / 2; ++row) {
        next[2 * row] = interleave<0>(rows[row], rows[row + side / 2], lanes);
        next[2 * row + 1] = interleave<side / 2>(rows[row], rows[row + side / 2], lanes);
      }
      for (std::int64_t row = 0; row < side; ++row) rows[row] = next[row];
    }
    for (std::int64_t row = 0; row < side; ++row)
      std::memcpy(y + row * y_stride, &rows[row], sizeof(Row));
  }
};

// An image's three channels fill no square, but a loop with that constant stride vectorises.
constexpr std::int64_t colours = 3;

template <typename T>
OOMLAB_EVERY_VECTOR_WIDTH void interleave_colours(const T* __restrict x, std::int64_t x_stride,
                                                  T* __restrict y, std::int64_t pixels) {
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (std::int64_t colour = 0; colour < colours; ++colour)
      y[pixel * colours + colour] = x[colour * x_stride + pixel];
  }
}

template <typename T>
OOMLAB_EVERY_VECTOR_WIDTH void separate_colours(const T* __restrict x, T* __restrict y,
                                                std::int64_t y_stride, std::int64_t pixels) {
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (std::int64_t colour = 0; colour < colours; ++colour)
      y[colour * y_stride + pixel] = x[pixel * colours + colour];
  }
}

template <typename T>
void transpose_tile(const T* x, std::int64_t x_stride, T* y, std::int64_t y_stride,
                    std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t side = Square<T>::side;
  if (rows == colours && y_stride == colours) {
    interleave_colours(x, x_stride, y, columns);
  } else if (columns == colours && x_stride == colours) {
    separate_colours(x, y, y_stride, rows);
  } else if (rows < side) {
    for (std::int64_t row = 0; row < rows; ++row)
      copy_strided(x + row * x_stride, 1, y + row, y_stride, columns);
  } else if (columns < side) {
    for (std::int64_t column = 0; column < columns; ++column)
      copy_strided(x + column, x_stride, y + column * y_stride, 1, rows);
  } else {
    // The last square of a row or column overlaps the one before it.
    for (std::int64_t across = 0; across < columns; across += side) {
      const std::int64_t column = std::min(across, columns - side);
      for (std::int64_t down = 0; down < rows; down += side) {
        const std::int64_t row = std::min(down, rows - side);
        Square<T>::transpose(x + row * x_stride + column, x_stride, y + column * y_stride + row,
                             y_stride);
      }
    }
  }
}

template <typename T>
void run_tiles(const MatrixStack& stack, std::int64_t count, const T* x, T* y) {
  constexpr std::int64_t area = 16_KiB / sizeof(T);
  constexpr std::int64_t usual_height = 64;
  const std::int64_t rows = stack.rows.extent;
  const std::int64_t columns = stack.columns.extent;
  const std::int64_t height = std::min(rows, std::max(usual_height, area / columns));
  const std::int64_t width = std::min(columns, area / height);
  const std::int64_t x_stride = stack.rows.window_stride;
  const std::int64_t y_stride = stack.columns.whole_stride;
  const std::int64_t matrices = count / (rows * columns);
#pragma omp parallel for collapse(3) schedule(static) if (count > elements_worth_threads)
  for (std::int64_t matrix = 0; matrix < matrices; ++matrix) {
    for (std::int64_t column = 0; column < columns; column += width) {
      for (std::int64_t row = 0; row < rows; row += height) {
        const RowStart start = RowCursor(stack.outer, stack.outer.size(), matrix).start();
        transpose_tile(x + start.window + row * x_stride + column, x_stride,
                       y + start.whole + column * y_stride + row, y_stride,
                       std::min(height, rows - row), std::min(width, columns - column));
      }
    }
  }
}

// `move` takes x and y as pointers to the integer type of the elements' size.
template <typename Move>
Runner sized_runner(DType dtype, Move move) {
  return [=](const Buffers& buffers) {
    const auto run_as = [&]<typename T>(T /*element*/) {
      move(static_cast<const T*>(buffers[Slot::x]), static_cast<T*>(buffers[Slot::y]));
    };
    if (size_of(dtype) == 2) run_as(std::uint16_t{});
    if (size_of(dtype) == 4) run_as(std::uint32_t{});
    if (size_of(dtype) == 8) run_as(std::uint64_t{});
  };
}

EngineFamilies walk_families(const Walk& walk, DType dtype) {
  return {own_family(
      "rows", sized_runner(dtype, [walk](const auto* x, auto* y) { run_walk(walk, x, y); }))};
}

}  // namespace

EngineFamilies families_of(const TransposeOp& op) {
  const Walk walk = walk_of(op);
  if (walk.count() == 0 || keeps_innermost_axis(walk)) return walk_families(walk, op.dtype);
  const auto move = [stack = matrices_of(walk), count = walk.count()](const auto* x, auto* y) {
    run_tiles(stack, count, x, y);
  };
  return {own_family("tiles", sized_runner(op.dtype, move))};
}

EngineFamilies families_of(const PadOp& op) { return walk_families(walk_of(op), op.dtype); }

EngineFamilies families_of(const SpaceToBatchOp& op) {
  return walk_families(walk_of(op), op.dtype);
}

}  // namespace oomlab
