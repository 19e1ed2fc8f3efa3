#pragma once

#include "core/op.hpp"
#include "kernels/cuda/own/divisor.hpp"
#include "kernels/cuda/own/kernel.hpp"

namespace oomlab {

// How a stack of matrices is cut into tiles. x holds their rows and y their columns. Counts are in
// elements unless they say otherwise.
struct TilePlan {
  struct OuterAxis {
    Divisor extent;
    std::int64_t x_stride = 0, y_stride = 0;
  };
  // Eight threads write this much of one column, and a warp four such columns.
  static constexpr int band_chunks = 8;

  Grid grid;
  std::int64_t count = 0;  // of the whole tensor
  std::int64_t rows = 0, columns = 0;
  std::int64_t x_stride = 0, y_stride = 0;  // from row to row, and from column to column
  int outer_rank = 0;
  OuterAxis outer[TransposeOp::max_rank - 2];

  // Blocks cross the matrix's short side first, so that tiles which share a sector run together.
  bool rows_first = false;
  Divisor short_tiles, long_tiles;

  int height = 0;
  SmallDivisor width;
  // Each column of a tile starts up to this many rows early, on a sector boundary of y.
  int halo = 0;
  bool reads_run = false;   // the tile's rows follow each other in x
  bool writes_run = false;  // its columns follow each other in y
  SmallDivisor row_chunks;  // unless reads_run
  SmallDivisor run_rows;    // if writes_run
  // 1 / run_rows in fixed point, rounded up: cheaper still, and exact across one chunk.
  static constexpr int reciprocal_bits = 20;
  int run_reciprocal = 0;

  // From row to row in shared memory. It equals x_stride modulo a chunk, so that a chunk that is
  // aligned in x is aligned there too, however odd the rows are.
  int pitch = 0;
  int swizzle_shift = 0, swizzle_mask = 0;
};

// Phase 0 copies the aligned chunks that cover a tile to shared memory, unchanged. Phase 1 gathers
// aligned chunks of y from there. Single elements move only at the ends of a run or of a column.
template <typename T>
struct TransposeKernel {
  static constexpr int phases = 2;
  static constexpr int most_threads = 256;

  TilePlan plan;
  const T* x;
  T* y;

  template <typename Thread>
  OOMLAB_KERNEL_CODE void run(Thread& thread) const {
    const Tile tile = locate(thread.block);
    if (thread.enter_phase(0)) fetch(tile, thread);
    if (!thread.enter_phase(1)) return;
    if (plan.writes_run) {
      write_run(tile, thread);
    } else {
      write_columns(tile, thread);
    }
  }

 private:
  static constexpr int size = sizeof(T);
  static constexpr int chunk = Chunk<T>::size;
  static constexpr int sector = sector_bytes / size;

  struct Tile {
    std::int64_t x_start;  // of the first row fetched
    std::int64_t y_start;  // of row 0
    int top, bottom;       // the rows fetched, from row 0 of the tile; top <= 0
    int columns;
    int origin;  // where row 0, column 0 lies in shared memory
  };

  OOMLAB_KERNEL_CODE Tile locate(std::int64_t block) const {
    const std::int64_t along_short = plan.short_tiles.split(block);
    const std::int64_t along_long = plan.long_tiles.split(block);
    const std::int64_t row = (plan.rows_first ? along_short : along_long) * plan.height;
    const std::int64_t column = (plan.rows_first ? along_long : along_short) * plan.width.value();
    Tile tile;
    tile.top = -at_most(row, plan.halo);
    tile.bottom = at_most(plan.rows - row, plan.height);
    tile.columns = at_most(plan.columns - column, plan.width.value());
    tile.x_start = (row + tile.top) * plan.x_stride + column;
    tile.y_start = column * plan.y_stride + row;
    OOMLAB_KEEP_LOOP
    for (int axis = 0; axis < plan.outer_rank; ++axis) {
      const std::int64_t coordinate = plan.outer[axis].extent.split(block);
      tile.x_start += coordinate * plan.outer[axis].x_stride;
      tile.y_start += coordinate * plan.outer[axis].y_stride;
    }
    tile.origin = static_cast<int>(tile.x_start & (chunk - 1)) - tile.top * plan.pitch;
    return tile;
  }

  // Permutes the chunks within each 128 bytes, so that those of a band lie in different banks.
  OOMLAB_KERNEL_CODE int swizzled(int byte) const {
    return byte ^ ((byte >> plan.swizzle_shift) & plan.swizzle_mask);
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void fetch_chunk(std::int64_t from, int to, Thread& thread) const {
    const int byte = swizzled(to * size);
    if (from + chunk <= plan.count) {
      thread.fetch_shared(byte, reinterpret_cast<const Chunk<T>*>(x + from));
      return;
    }
    OOMLAB_UNROLL
    for (int at = 0; at < chunk - 1; ++at) {
      if (from + at < plan.count) thread.store_shared(byte + at * size, thread.load(x + from + at));
    }
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void fetch(const Tile& tile, Thread& thread) const {
    const int lead = static_cast<int>(tile.x_start & (chunk - 1));
    const int rows = tile.bottom - tile.top;
    if (plan.reads_run) {
      const int end = lead + rows * tile.columns;
      for (int at = thread.index * chunk; at < end; at += thread.count * chunk) {
        fetch_chunk(tile.x_start - lead + at, at, thread);
      }
      return;
    }
    for (int item = thread.index; item < rows * plan.row_chunks.value(); item += thread.count) {
      int row = item;
      const int offset = plan.row_chunks.split(row) * chunk;
      const int row_start = lead + row * plan.pitch;
      const int column = offset - (row_start & (chunk - 1));
      if (column < tile.columns) {
        fetch_chunk(tile.x_start + row * plan.x_stride + column, row_start + column, thread);
      }
    }
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE T shared_element(int byte, Thread& thread) const {
    return thread.template load_shared<T>(swizzled(byte));
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void write_columns(const Tile& tile, Thread& thread) const {
    constexpr unsigned band = TilePlan::band_chunks;
    const int step = plan.pitch * size;
    const int items = plan.height / chunk * plan.width.value();
    for (int item = thread.index; item < items; item += thread.count) {
      int down = static_cast<int>(item / band);
      const int column = plan.width.split(down);
      if (column >= tile.columns) continue;
      const std::int64_t start = tile.y_start + column * plan.y_stride;
      const int row = static_cast<int>(down * band + item % band) * chunk -
                      static_cast<int>(start & (sector - 1));
      const int byte = (tile.origin + column) * size + row * step;
      if (row >= tile.top && row + chunk <= tile.bottom) {
        Chunk<T> gathered;
        OOMLAB_UNROLL
        for (int at = 0; at < chunk; ++at)
          gathered.elements[at] = shared_element(byte + at * step, thread);
        thread.store(reinterpret_cast<Chunk<T>*>(y + (start + row)), gathered);
        continue;
      }
      OOMLAB_KEEP_LOOP
      for (int at = row < tile.top ? tile.top - row : 0; at < chunk && row + at < tile.bottom;
           ++at) {
        thread.store(y + (start + row + at), shared_element(byte + at * step, thread));
      }
    }
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void write_run(const Tile& tile, Thread& thread) const {
    const int length = plan.height * tile.columns;
    const int step = plan.pitch * size;
    const int wrap = size - plan.height * step;  // from below a column to the top of the next
    const int lead = static_cast<int>(tile.y_start & (sector - 1));
    for (int first = thread.index * chunk - lead; first < length; first += thread.count * chunk) {
      if (first < 0 || first + chunk > length) {
        write_run_end(tile, first < 0 ? 0 : first, at_most(first + chunk, length), thread);
        continue;
      }
      int column = first;
      const int row = plan.run_rows.split(column);
      const int byte = (tile.origin + column) * size + row * step;
      Chunk<T> gathered;
      OOMLAB_UNROLL
      for (int at = 0; at < chunk; ++at) {
        const int wraps = ((row + at) * plan.run_reciprocal) >> TilePlan::reciprocal_bits;
        gathered.elements[at] = shared_element(byte + at * step + wraps * wrap, thread);
      }
      thread.store(reinterpret_cast<Chunk<T>*>(y + (tile.y_start + first)), gathered);
    }
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void write_run_end(const Tile& tile, int begin, int end,
                                        Thread& thread) const {
    OOMLAB_KEEP_LOOP
    for (int at = begin; at < end; ++at) {
      int column = at;
      const int row = plan.run_rows.split(column);
      thread.store(y + (tile.y_start + at),
                   shared_element((tile.origin + row * plan.pitch + column) * size, thread));
    }
  }
};

}  // namespace oomlab
