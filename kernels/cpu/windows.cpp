#include "kernels/windows.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/cpu/family.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/cpu/short_floats.hpp"
#include "kernels/view_axes.hpp"

// Pools and resizes. With channels last, the innermost loops run over a strip of channels.

namespace oomlab {
namespace {

constexpr std::int64_t channel_strip = 64;

struct Tap {
  std::int64_t offset;  // in its plane
  double weight;
};

// For each position on each axis of one tensor, the positions of the other that it meets.
class TapTables {
 public:
  TapTables(const Windows& windows, bool from_output) {
    std::int64_t stride = 1;
    for (int at = Windows::rank; at-- > 0;) {
      const WindowAxis& axis = windows.axes[at];
      tables_[at].resize(from_output ? axis.outputs : axis.inputs);
      for (std::int64_t output = 0; output < axis.outputs; ++output) {
        const Taps<double> taps = axis.taps<double>(output);
        for (std::int64_t tap = 0; tap < taps.count; ++tap) {
          const std::int64_t input = taps.position(tap);
          tables_[at][from_output ? output : input].push_back(
              {(from_output ? input : output) * stride, taps.weight(tap)});
        }
      }
      stride *= from_output ? axis.inputs : axis.outputs;
    }
  }

  std::int64_t rows() const { return std::ssize(tables_[0]) * std::ssize(tables_[1]); }
  std::int64_t width() const { return std::ssize(tables_[2]); }
  std::span<const Tap> of_column(std::int64_t column) const { return tables_[2][column]; }

  // The starts of the rows that a row meets.
  void find_rows(std::int64_t row, std::vector<Tap>& found) const {
    found.clear();
    for (const Tap& depth : tables_[0][row / std::ssize(tables_[1])]) {
      for (const Tap& height : tables_[1][row % std::ssize(tables_[1])]) {
        found.push_back({depth.offset + height.offset, depth.weight * height.weight});
      }
    }
  }

 private:
  std::vector<std::vector<Tap>> tables_[Windows::rank];
};

// One position of a plane, for a strip of channels.
struct Spot {
  std::int64_t outer, position, channel;
  std::span<const Tap> rows, columns;
};

// The tensors of one launch. With channels first, `is_planar` lets the loops over channels vanish.
template <typename T, bool is_planar>
class WindowPass {
 public:
  WindowPass(const Windows& windows, const Buffers& buffers)
      : windows_(windows), buffers_(buffers) {}

  void blend(const TapTables& tables, bool is_forward) const {
    const T* from = tensor(is_forward ? Slot::x : Slot::dy);
    T* to = tensor(is_forward ? Slot::y : Slot::dx);
    for_each_spot(tables, [&](const Spot& spot, auto count) {
      A sums[strip] = {};
      for (const Tap& row : spot.rows) {
        for (const Tap& column : spot.columns) {
          const T* values = from + index(spot, row.offset + column.offset, is_forward);
          const auto weight = A(row.weight * column.weight);
          for (std::int64_t at = 0; at < count; ++at) sums[at] += weight * A(values[at]);
        }
      }
      T* results = to + index(spot, spot.position, !is_forward);
      for (std::int64_t at = 0; at < count; ++at) results[at] = T(sums[at]);
    });
  }

  void take_maxima(const TapTables& tables, bool keeps_indices) const {
    for_each_spot(tables, [&](const Spot& spot, auto count) {
      A best[strip];
      std::int64_t positions[strip];
      find_maxima(spot, count, best, positions);
      const std::int64_t first = index(spot, spot.position, false);
      for (std::int64_t at = 0; at < count; ++at) {
        tensor(Slot::y)[first + at] = T(best[at]);
        if (keeps_indices) indices()[first + at] = static_cast<double>(positions[at]);
      }
    });
  }

  // Each thread sums whole planes: in dx, or for the 16-bit types in a copy of one strip of it.
  void scatter_maxima(const TapTables& tables, bool keeps_indices) const {
    constexpr bool in_place = std::is_same_v<T, A>;
    const std::int64_t strips = parts_of(inner(), strip);
#pragma omp parallel if (is_worth_threads())
    {
      std::vector<Tap> rows;
      const std::int64_t pitch = in_place ? inner() : std::min(inner(), strip);
      std::vector<A> copy(in_place ? 0 : windows_.input_plane * pitch);
#pragma omp for schedule(static)
      for (std::int64_t task = 0; task < windows_.outer * strips; ++task) {
        Spot spot{task / strips, 0, task % strips * strip};
        const std::int64_t count = is_planar ? 1 : std::min(strip, inner() - spot.channel);
        T* dx = tensor(Slot::dx) + index(spot, 0, true);
        A* sums = in_place ? reinterpret_cast<A*>(dx) : copy.data();
        for (std::int64_t position = 0; position < windows_.input_plane; ++position) {
          std::fill_n(sums + position * pitch, count, 0);
        }
        for (std::int64_t row = 0; row < tables.rows(); ++row) {
          if (!keeps_indices) tables.find_rows(row, rows);
          spot.rows = rows;
          for (std::int64_t column = 0; column < tables.width(); ++column, ++spot.position) {
            spot.columns = tables.of_column(column);
            scatter_spot(spot, count, keeps_indices, sums, pitch);
          }
        }
        for (std::int64_t position = 0; !in_place && position < windows_.input_plane; ++position) {
          for (std::int64_t at = 0; at < count; ++at)
            dx[position * inner() + at] = T(sums[position * pitch + at]);
        }
      }
    }
  }

 private:
  using A = Wide<T>;
  static constexpr std::int64_t strip = is_planar ? 1 : channel_strip;

  T* tensor(Slot slot) const { return static_cast<T*>(buffers_[slot]); }
  double* indices() const { return static_cast<double*>(buffers_[Slot::indices]); }
  std::int64_t inner() const { return is_planar ? 1 : windows_.inner; }

  bool is_worth_threads() const {
    return windows_.outer * inner() * std::max(windows_.input_plane, windows_.output_plane) >
           elements_worth_threads;
  }

  std::int64_t index(const Spot& spot, std::int64_t position, bool in_input) const {
    const std::int64_t plane = in_input ? windows_.input_plane : windows_.output_plane;
    return (spot.outer * plane + position) * inner() + spot.channel;
  }

  template <typename Visit>
  void for_each_spot(const TapTables& tables, const Visit& visit) const {
#pragma omp parallel if (is_worth_threads())
    {
      std::vector<Tap> rows;
#pragma omp for schedule(static)
      for (std::int64_t task = 0; task < windows_.outer * tables.rows(); ++task) {
        const std::int64_t row = task % tables.rows();
        tables.find_rows(row, rows);
        Spot spot{task / tables.rows(), row * tables.width(), 0, rows};
        for (std::int64_t column = 0; column < tables.width(); ++column, ++spot.position) {
          spot.columns = tables.of_column(column);
          for (spot.channel = 0; spot.channel < inner(); spot.channel += strip) {
            visit(spot, is_planar ? 1 : std::min(strip, inner() - spot.channel));
          }
        }
      }
    }
  }

  // The quick way for one channel. It gives up at a NaN, or if nothing exceeds -inf. Which
  // value wins is random, so it selects with masks: a branch would be mispredicted.
  [[gnu::always_inline]] bool find_plain_maximum(const Spot& spot, A& best,
                                                 std::int64_t& position) const {
    const T* plane = tensor(Slot::x) + index(spot, 0, true);
    A peak = A(-HUGE_VAL);
    A sum = 0;  // shows a NaN
    std::int64_t chosen = -1;
    for (const Tap& row : spot.rows) {
      for (const Tap& column : spot.columns) {
        const std::int64_t at = row.offset + column.offset;
        const A value = A(plane[at]);
        chosen ^= (chosen ^ at) & -static_cast<std::int64_t>(value > peak);
        peak = peak > value ? peak : value;
        sum += value;
      }
    }
    best = peak;
    position = chosen;
    return chosen >= 0 && !std::isnan(sum);
  }

  [[gnu::always_inline]] void find_maxima(const Spot& spot, std::int64_t count, A* best,
                                          std::int64_t* positions) const {
    if (is_planar && find_plain_maximum(spot, *best, *positions)) return;
    std::uint32_t best_rows[strip] = {};
    std::uint32_t best_columns[strip] = {};
    std::fill_n(best, count, A(-HUGE_VAL));
    for (std::uint32_t row = 0; row < spot.rows.size(); ++row) {
      for (std::uint32_t column = 0; column < spot.columns.size(); ++column) {
        const std::int64_t position = spot.rows[row].offset + spot.columns[column].offset;
        const T* values = tensor(Slot::x) + index(spot, position, true);
        for (std::int64_t at = 0; at < count; ++at) {
          const A value = A(values[at]);
          const bool wins = std::isnan(value) | (value > best[at]);
          best_rows[at] = select_bits(wins, row, best_rows[at]);
          best_columns[at] = select_bits(wins, column, best_columns[at]);
          const A greater = value > best[at] ? value : best[at];
          best[at] = std::isnan(value) ? value : greater;
        }
      }
    }
    const bool is_empty = spot.rows.empty() || spot.columns.empty();
    for (std::int64_t at = 0; at < count; ++at) {
      positions[at] =
          is_empty ? -1 : spot.rows[best_rows[at]].offset + spot.columns[best_columns[at]].offset;
    }
  }

  [[gnu::always_inline]] void scatter_spot(const Spot& spot, std::int64_t count, bool keeps_indices,
                                           A* sums, std::int64_t pitch) const {
    A best[strip];
    std::int64_t positions[strip];
    if (!keeps_indices) find_maxima(spot, count, best, positions);
    const std::int64_t first = index(spot, spot.position, false);
    for (std::int64_t at = 0; at < count; ++at) {
      const double chosen =
          keeps_indices ? indices()[first + at] : static_cast<double>(positions[at]);
      if (chosen >= 0 && chosen < static_cast<double>(windows_.input_plane)) {
        sums[static_cast<std::int64_t>(chosen) * pitch + at] += A(tensor(Slot::dy)[first + at]);
      }
    }
  }

  Windows windows_;
  Buffers buffers_;
};

template <typename WindowOp, typename Run>
Runner window_runner(const WindowOp& op, bool from_output, Run run) {
  const Windows windows(op);
  return [=, dtype = op.dtype, tables = TapTables(windows, from_output)](const Buffers& buffers) {
    with_element_type(dtype, [&]<typename T>(T* /*type*/) {
      if (windows.inner == 1) return run(WindowPass<T, true>(windows, buffers), tables);
      run(WindowPass<T, false>(windows, buffers), tables);
    });
  };
}

template <typename WindowOp>
Runner blending_runner(const WindowOp& op) {
  const bool is_forward = op.pass == Pass::forward;
  return window_runner(op, is_forward, [=](const auto& pass, const TapTables& tables) {
    pass.blend(tables, is_forward);
  });
}

}  // namespace

Runner runner_of(const PoolOp& op) {
  if (const std::optional<Op> strided = as_strided(op)) {
    const auto* sum = std::get_if<SumOp>(&*strided);
    return [op, run = sum != nullptr ? runner_of(*sum) : runner_of(std::get<MapOp>(*strided))](
               const Buffers& buffers) { run(strided_buffers(op, buffers)); };
  }
  if (op.kind != PoolOp::Kind::max) return blending_runner(op);
  return window_runner(op, true, [op](const auto& pass, const TapTables& tables) {
    if (op.pass == Pass::forward) return pass.take_maxima(tables, op.keeps_indices);
    pass.scatter_maxima(tables, op.keeps_indices);
  });
}

Runner runner_of(const ResizeOp& op) { return blending_runner(op); }

}  // namespace oomlab
