#include "harness/search/command_search.hpp"

#include <bit>
#include <cmath>
#include <random>

#include <gmock/gmock.h>

#include "jobs/command_verdict.hpp"
#include "repro/logs/read_log.hpp"

namespace oomlab {
namespace {

enum class OomWording { cuda, host, bare };

// A step that keeps one tensor for each layer, then needs two temporaries.
struct MadeUpProgram {
  explicit MadeUpProgram(unsigned seed) {
    std::mt19937 random(seed);
    const auto between = [&](double low, double high) {
      return low * std::pow(high / low, static_cast<double>(random()) / 0x1p32);
    };
    room = between(4e9, 8e10);
    fixed = room * between(0.01, 0.5);
    answer = std::llround(between(4, 4096));
    shares.resize(std::llround(between(4, 200)));
    for (double& share : shares) share = between(1, 8);
    shares.insert(shares.end(), 2, 8);
    double sum = 0;
    for (const double share : shares) sum += share;
    sample = (room - fixed) / (static_cast<double>(answer) + between(0.1, 0.9));
    for (double& share : shares) share *= sample / sum;
    model_error = between(0.95, 1.05);
  }

  CommandTrial run(std::int64_t batch, OomWording wording) const {
    CommandTrial trial{.value = batch};
    double used = fixed;
    for (const double share : shares) {
      const double request = share * static_cast<double>(batch);
      if (used + request > room) {
        trial.verdict = CommandVerdict::out_of_memory;
        take_oom_figures(*parse_log(message(wording, used, request), "-").first_fatal(), trial);
        break;
      }
      used += request;
    }
    // Resident memory is the libraries too, and wavers.
    const double waver = 1 + 0.002 * std::sin(static_cast<double>(batch));
    trial.resident_bytes = 300_MiB + Bytes(wording == OomWording::host ? used * waver : 0);
    return trial;
  }

  std::string message(OomWording wording, double used, double request) const {
    if (wording == OomWording::bare) return "RuntimeError: CUDA error: out of memory\n";
    if (wording == OomWording::host) {
      return fmt::format(
          "DefaultCPUAllocator: can't allocate memory: you tried to allocate {} bytes.\n",
          Bytes(request));
    }
    return fmt::format(
        "CUDA out of memory. Tried to allocate {}. GPU 0 has a total capacity of {} of which {} is "
        "free. Of the allocated memory {} is allocated by PyTorch, and 0 bytes is reserved by "
        "PyTorch but unallocated.\n",
        format_size(Bytes(request)), format_size(Bytes(room) + 500_MiB),
        format_size(Bytes(room - used)), format_size(Bytes(used)));
  }

  double room, fixed, sample, model_error;
  std::int64_t answer;
  std::vector<double> shares;
};

template <typename Run>
CommandSearch searched_to_the_end(const CommandSearchOptions& options, Run run) {
  CommandSearch search(options);
  while (const std::optional<std::int64_t> value = search.next()) {
    EXPECT_EQ(std::ranges::count(search.trials(), *value, &CommandTrial::value), 0);
    search.record(run(*value));
  }
  return search;
}

CommandSearch searched_by_rule(const CommandSearchOptions& options,
                               const std::function<bool(std::int64_t)>& fits,
                               CommandVerdict otherwise = CommandVerdict::out_of_memory) {
  return searched_to_the_end(options, [&](std::int64_t value) {
    return CommandTrial{value, fits(value) ? CommandVerdict::passed : otherwise};
  });
}

// Checks every answer, and gives the mean trials as a share of those of doubling then bisecting.
double share_of_doubling_trials(OomWording wording, double model_scale) {
  constexpr unsigned programs = 200;
  double ours = 0;
  double doubling = 0;
  for (unsigned seed = 0; seed < programs; ++seed) {
    const MadeUpProgram program(seed);
    CommandSearchOptions options;
    if (model_scale > 0) {
      options.model_bytes = [&](std::int64_t batch) {
        return program.fixed +
               model_scale * program.model_error * program.sample * static_cast<double>(batch);
      };
    }
    const CommandSearch search =
        searched_to_the_end(options, [&](auto batch) { return program.run(batch, wording); });
    EXPECT_EQ(search.largest(), program.answer) << "seed " << seed;
    EXPECT_TRUE(search.is_exact()) << "seed " << seed;
    ours += static_cast<double>(search.trials().size());
    doubling += 2.0 * static_cast<double>(std::bit_width(std::uint64_t(program.answer)));
  }
  fmt::print("model x{}: {:.1f} trials, against {:.1f} by doubling\n", model_scale, ours / programs,
             doubling / programs);
  return ours / doubling;
}

TEST(CommandSearch, NeedsFewerTrialsTheMoreItIsTold) {
  const double blind = share_of_doubling_trials(OomWording::bare, 0);
  EXPECT_LT(blind, 0.9);
  for (const OomWording wording : {OomWording::cuda, OomWording::host}) {
    const double with_figures = share_of_doubling_trials(wording, 0);
    EXPECT_LT(with_figures, blind);
    EXPECT_LT(share_of_doubling_trials(wording, 1), with_figures);
  }
}

TEST(CommandSearch, AWrongModelCostsOnlyTrials) {
  for (const double scale : {0.3, 3.0}) {
    EXPECT_LT(share_of_doubling_trials(OomWording::cuda, scale), 1);
    EXPECT_LT(share_of_doubling_trials(OomWording::host, scale), 1);
  }
}

TEST(CommandSearch, FindsEveryAnswerUpToTheCap) {
  for (const std::int64_t step : {1, 8}) {
    for (std::int64_t answer = 0; answer <= 300; ++answer) {
      const CommandSearch search = searched_by_rule({.most = 290, .step = step},
                                                    [&](auto value) { return value <= answer; });
      EXPECT_EQ(search.largest(), std::min<std::int64_t>(answer, 290) / step * step);
      EXPECT_EQ(search.is_capped(), answer >= 290 / step * step);
      EXPECT_NE(search.is_exact(), search.is_capped());
    }
  }
}

TEST(CommandSearch, LooksPastAnyOneFailingValue) {
  for (std::int64_t gap = 2; gap < 200; ++gap) {
    const auto fits = [&](std::int64_t value) { return value != gap && value <= 220; };
    EXPECT_EQ(searched_by_rule({.start = gap}, fits).largest(), 220) << gap;
  }
}

// As under a host cap, where glibc's heap is fullest well below the largest batch.
TEST(CommandSearch, DropsTheFiguresAfterAGap) {
  const CommandSearch search = searched_to_the_end({}, [](std::int64_t batch) {
    const bool fits = batch != 97 && batch <= 242;
    return CommandTrial{.value = batch,
                        .verdict = fits ? CommandVerdict::passed : CommandVerdict::out_of_memory,
                        .requested_bytes = fits ? 0 : 256_KiB * batch,
                        .resident_bytes = batch <= 97 ? 620_MiB + 5_MiB * batch : 1050_MiB,
                        .is_host_failure = !fits};
  });
  EXPECT_EQ(search.largest(), 242);
  EXPECT_LE(search.trials().size(), 16);
}

TEST(CommandSearch, ATimeOutProvesNothingAndAnErrorStops) {
  const auto small = [](std::int64_t value) { return value <= 40; };
  const CommandSearch slow = searched_by_rule({}, small, CommandVerdict::inconclusive);
  EXPECT_EQ(slow.largest(), 40);
  EXPECT_FALSE(slow.is_exact());
  const CommandSearch broken = searched_by_rule({}, small, CommandVerdict::error);
  EXPECT_EQ(broken.trials().size(), 2);
  EXPECT_FALSE(broken.is_exact());
}

}  // namespace
}  // namespace oomlab
