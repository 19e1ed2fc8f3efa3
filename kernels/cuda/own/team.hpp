#pragma once

#include <algorithm>
#include <bit>

#include "kernels/cuda/own/kernel.hpp"

namespace oomlab {

// A thread's part in the work on one row: every `step`th run, from `first` on.
struct Share {
  std::int64_t row;
  int first, step;
};

// Gives each row to a team of threads in one block, which reduces it in a fixed order. A job has:
//   Partial                          with operator+, and zero if default-constructed
//   gather(thread, share)            the Partial of a share
//   finish(thread, share, total)     called for each share, or for the first if `finishes_alone`
template <typename Job>
class TeamKernel {
 public:
  using Partial = typename Job::Partial;
  static constexpr int phases = 3;
  static constexpr int most_threads = Job::most_threads;

  // Neighbouring threads take one row if they run `along` rows, and otherwise neighbouring rows.
  TeamKernel(const Job& job, std::int64_t rows, std::int64_t runs, bool along)
      : job_(job), rows_(rows), along_(along) {
    const int largest_team = along ? most_threads : most_threads / fewest_lanes;
    const auto wants_more = [&](std::int64_t team) {
      return rows * team < threads_to_fill_a_card ||
             (along && (team < warp || runs > team * most_runs_per_thread));
    };
    while (team() < largest_team && team() < runs && wants_more(team())) ++team_bits_;
    const int threads = std::clamp(along ? team() : team() * warp, fewest_threads, +most_threads);
    lane_bits_ = std::countr_zero(static_cast<unsigned>(threads)) - team_bits_;
  }

  Grid grid() const {
    const int lanes = 1 << lane_bits_;
    return {parts_of(rows_, lanes), lanes * team(),
            lanes * (team() + (1 << (team_bits_ / 2))) * partial_bytes};
  }

  template <typename Thread>
  OOMLAB_KERNEL_CODE void run(Thread& thread) const {
    const int low_bits = along_ ? team_bits_ : lane_bits_;
    const int low = thread.index & ((1 << low_bits) - 1);
    const int high = thread.index >> low_bits;
    const int lane = along_ ? high : low;
    const Share share{(thread.block << lane_bits_) + lane, along_ ? low : high, 1 << team_bits_};
    const bool has_row = share.row < rows_;
    // About the root of the team's size collect the partials, and then theirs are added.
    const int collectors = 1 << (team_bits_ / 2);
    const int collected = thread.count + lane * collectors;
    if (thread.enter_phase(0) && has_row) {
      thread.store_shared(thread.index * partial_bytes, job_.gather(thread, share));
    }
    if (thread.enter_phase(1) && has_row && share.first < collectors) {
      const int step = along_ ? collectors : collectors << lane_bits_;
      thread.store_shared((collected + share.first) * partial_bytes,
                          total_of(thread, thread.index, step, share.step / collectors));
    }
    if (thread.enter_phase(2) && has_row && (share.first == 0 || !Job::finishes_alone)) {
      job_.finish(thread, share, total_of(thread, collected, 1, collectors));
    }
  }

 private:
  static constexpr int partial_bytes = sizeof(Partial);
  static constexpr int warp = 32;
  static constexpr int fewest_threads = 256;
  static constexpr int fewest_lanes = 8;  // a sector of f32
  static constexpr std::int64_t most_runs_per_thread = 8;
  static constexpr std::int64_t threads_to_fill_a_card = 1 << 18;

  int team() const { return 1 << team_bits_; }

  template <typename Thread>
  static OOMLAB_KERNEL_CODE Partial total_of(Thread& thread, int first, int step, int count) {
    Partial total{};
    OOMLAB_KEEP_LOOP
    for (int at = 0; at < count; ++at) {
      total = total + thread.template load_shared<Partial>((first + at * step) * partial_bytes);
    }
    return total;
  }

  Job job_;
  std::int64_t rows_;
  bool along_;
  int team_bits_ = 0, lane_bits_ = 0;
};

}  // namespace oomlab
