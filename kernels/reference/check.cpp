#include "kernels/reference/check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/random.hpp"
#include "kernels/reference/elements.hpp"
#include "kernels/reference/views.hpp"

namespace oomlab {
namespace {

constexpr std::int64_t most_samples = 16'384;
constexpr std::int64_t fewest_samples = 16;
constexpr std::int64_t gap_samples = 1024;
constexpr std::int64_t term_budget = 20'000'000;

// Both ends, where edge tiles go wrong, then a spread.
std::int64_t sample_index(std::int64_t sample, std::int64_t count) {
  if (sample < 2) return sample * (count - 1);
  const double position = unit_random(1, sample) + unit_random(2, sample) * 0x1p-24;
  return static_cast<std::int64_t>(position * static_cast<double>(count));
}

// A small result is visited whole, by a prime step, so that a list that is cut short is spread too.
std::int64_t result_index(std::int64_t sample, std::int64_t count) {
  constexpr std::int64_t prime = 7919;
  if (count > most_samples) return sample_index(sample, count);
  return count % prime == 0 ? sample : sample * prime % count;
}

bool only_moves_data(const Op& op) {
  return std::holds_alternative<TransposeOp>(op) || std::holds_alternative<PadOp>(op) ||
         std::holds_alternative<SpaceToBatchOp>(op);
}

// Errors allowed, as shares of the terms' root sum of squares plus the result.
constexpr double f64_share = 1e-9;
constexpr double f32_share = 1e-4;
constexpr double tf32_share = 5e-3;
constexpr double f16_share = 1e-2;
constexpr double bf16_share = 4e-2;
// Transforms, and sums kept in 16 bits, lose a digit more.
constexpr double lossy_factor = 10;
constexpr double largest_share = 0.1;
// A long sum's rounding grows with the root of its terms.
constexpr double share_per_root_of_terms = 4 * double{std::numeric_limits<float>::epsilon()};

double tolerance(const Op& op, const Engine& engine, std::int64_t terms) {
  if (only_moves_data(op)) return 0;
  const DType dtype = dtype_of(op);
  // A fill is computed in float whatever its type.
  if (dtype == DType::f64 && !std::holds_alternative<FillOp>(op)) return f64_share;
  double share = f32_share;
  if (engine.has(EngineNote::tensor_core) || engine.has(EngineNote::down_convert_inputs)) {
    share = tf32_share;
  }
  if (dtype == DType::f16) share = f16_share;
  if (dtype == DType::bf16) share = bf16_share;
  if (engine.has(EngineNote::winograd) || engine.has(EngineNote::fft) ||
      engine.has(EngineNote::reduced_precision_reduction)) {
    share = std::min(share * lossy_factor, largest_share);
  }
  return share + share_per_root_of_terms * std::sqrt(static_cast<double>(terms));
}

// A deep network's gradients fall below the least numbers that keep their precision.
double underflow_of(const Op& op, DType dtype) {
  if (only_moves_data(op) || dtype == DType::f64) return 0;
  return dtype == DType::f16 ? 0x1p-24 : 0x1p-126;
}

}  // namespace

ExpectedOutputs::ExpectedOutputs(const Op& op, const Buffers& inputs) : op_(op) {
  const Reference reference = reference_for(op, inputs);
  // Batch norm's long sums are done once, not for each element.
  const bool terms_cost = !std::holds_alternative<BatchNormOp>(op);
  for (const Operand& operand : operands_of(op)) {
    if (!operand.is_output) continue;
    Output& output = outputs_.emplace_back(Output{operand, {}});
    const WrittenElements written(op, operand);
    const std::int64_t count = written.count();
    std::int64_t spent = 0;
    for (std::int64_t sample = 0; sample < std::min(count, most_samples); ++sample) {
      if (spent > term_budget && sample >= fewest_samples) break;
      const std::int64_t index = written.index(result_index(sample, count));
      output.elements.push_back(
          {index, reference(operand.slot, index), operand.slot == Slot::indices});
      if (terms_cost) spent += output.elements.back().expected.terms;
    }
    const std::int64_t extent = written.has_gaps() ? element_count(operand.shape) : 0;
    for (std::int64_t sample = 0; sample < std::min(extent, gap_samples); ++sample) {
      const std::int64_t index = extent <= gap_samples ? sample : sample_index(sample, extent);
      if (written.coordinates(index)) continue;
      output.elements.push_back({index, reference(operand.slot, index), true});
    }
  }
}

std::optional<std::string> ExpectedOutputs::mismatch(const Buffers& outputs,
                                                     const Engine& engine) const {
  for (const auto& [operand, elements] : outputs_) {
    // Transforms spread error over a tile, so an element with few or small terms gets the mean's.
    double mean_squares = 0;
    for (const Element& element : elements) {
      if (!std::isfinite(element.expected.squares)) continue;
      mean_squares += element.expected.squares / static_cast<double>(elements.size());
    }
    for (const auto& [index, expected, is_exact] : elements) {
      const double actual = load_element(outputs[operand.slot], operand.dtype, index);
      // A gap may hold anything, and a root of a negative number is rightly not a number.
      const bool may_be_nan = is_exact || std::holds_alternative<MapOp>(op_);
      if (actual == expected.value) continue;
      if (may_be_nan && std::isnan(actual) && std::isnan(expected.value)) continue;
      const double scale =
          std::abs(expected.value) + std::sqrt(std::max(expected.squares, mean_squares));
      const double allowed =
          tolerance(op_, engine, expected.terms) * scale + underflow_of(op_, operand.dtype);
      if (!is_exact && std::isfinite(expected.value) &&
          std::abs(actual - expected.value) <= allowed) {
        continue;
      }
      return fmt::format("{}[{}] is {:.6g}, the reference gives {:.6g}", name_of(operand.slot),
                         index, actual, expected.value);
    }
  }
  return std::nullopt;
}

}  // namespace oomlab
