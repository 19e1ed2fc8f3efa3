#include "harness/memory/alloc_conf.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "harness/memory/pytorch_sizes.hpp"

namespace oomlab {
namespace {

using Divisions = decltype(AllocConf::roundup_power2_divisions);

const std::vector<std::string>& alloc_conf_keys() {
  static const std::vector<std::string> keys = split(
      "max_split_size_mb max_non_split_rounding_mb large_segment_size_mb roundup_power2_divisions "
      "garbage_collection_threshold per_process_memory_fraction expandable_segments backend "
      "release_lock_on_cudamalloc release_lock_on_hipmalloc graph_capture_record_stream_reuse "
      "throw_on_cudamalloc_oom expandable_segments_reserve expandable_segments_reserve_by_class",
      ' ');
  return keys;
}

struct ConfOption {
  std::string key, value;

  [[noreturn]] void refuse(std::string_view wanted) const {
    throw InputError("{} takes {}, not '{}'", key, wanted, value);
  }

  Bytes mebibytes() const {
    const std::optional<std::int64_t> count = to_integer(value);
    if (!count || *count < 0) refuse("a whole number of MiB");
    return std::min(static_cast<Bytes>(*count), max_bytes / 1_MiB) * 1_MiB;
  }

  double fraction() const {
    double number = 0;
    const char* const last = value.data() + value.size();
    const auto [end, status] = std::from_chars(value.data(), last, number);
    const bool is_valid = status == std::errc{} && end == last && number >= 0 && number <= 1;
    if (!is_valid) refuse("a number from 0 to 1");
    return number;
  }
};

// Commas inside brackets belong to a value.
std::vector<ConfOption> conf_options(std::string_view text) {
  std::vector<ConfOption> options;
  while (!text.empty()) {
    std::size_t end = text.find_first_of(",[");
    if (end != std::string_view::npos && text[end] == '[') {
      end = text.find(']', end);
      if (end == std::string_view::npos) throw InputError("a '[' lacks its ']'");
      end = text.find(',', end);
    }
    const std::string_view option = text.substr(0, end);
    const std::size_t colon = option.find(':');
    if (colon == std::string_view::npos) {
      throw InputError("expected key:value, such as expandable_segments:True, not '{}'", option);
    }
    options.push_back(
        {std::string(option.substr(0, colon)), std::string(option.substr(colon + 1))});
    text.remove_prefix(std::min(option.size() + 1, text.size()));
  }
  return options;
}

// People paste the whole line that sets the variable.
std::string bare_conf(std::string_view text) {
  std::string bare(text);
  std::erase_if(bare, [](unsigned char letter) {
    return std::isspace(letter) != 0 || letter == '"' || letter == '\'';
  });
  constexpr std::string_view assignment = "_ALLOC_CONF=";
  const std::size_t at = bare.find(assignment);
  return at == std::string::npos ? bare : bare.substr(at + assignment.size());
}

std::uint32_t power_of_two(const std::string& text) {
  const std::optional<std::int64_t> number = to_integer(text);
  if (!number || *number < 1 || *number > (1 << 30) ||
      !std::has_single_bit(static_cast<std::uint32_t>(*number))) {
    throw InputError("roundup_power2_divisions takes powers of two, not '{}'", text);
  }
  return static_cast<std::uint32_t>(*number);
}

// The first entry of a list also covers the classes below it, and '>' those above the last.
void read_divisions(const std::string& value, Divisions& divisions) {
  if (!value.starts_with('[') || !value.ends_with(']')) {
    divisions.fill(power_of_two(value));
    return;
  }
  std::optional<std::ptrdiff_t> last;
  for (const auto& [from, text] : conf_options(value.substr(1, value.size() - 2))) {
    const std::uint32_t count = text == "0" ? 0 : power_of_two(text);
    if (from == ">") {
      std::fill(divisions.begin() + last.value_or(0) + 1, divisions.end(), count);
      continue;
    }
    const auto index =
        std::min<std::ptrdiff_t>(std::countr_zero(power_of_two(from)), std::ssize(divisions) - 1);
    std::fill(divisions.begin() + (last ? index : 0), divisions.begin() + index + 1, count);
    last = index;
  }
}

std::string divisions_text(const Divisions& divisions) {
  std::size_t first = 0;
  while (first + 1 < divisions.size() && divisions[first + 1] == divisions.front()) ++first;
  if (first + 1 == divisions.size()) return std::to_string(divisions.front());
  std::size_t last = divisions.size() - 1;
  while (divisions[last] == divisions.back()) --last;
  std::string text = "[";
  for (std::size_t index = first; index <= last; ++index) {
    text += fmt::format("{}:{},", 1U << index, divisions[index]);
  }
  return fmt::format("{}>:{}]", text, divisions.back());
}

void read_conf_option(const ConfOption& option, AllocConf& conf) {
  const auto& [key, value] = option;
  if (key == "max_split_size_mb") {
    conf.max_split_size = option.mebibytes();
  } else if (key == "max_non_split_rounding_mb") {
    conf.max_non_split_rounding = option.mebibytes();
  } else if (key == "large_segment_size_mb") {
    conf.large_segment_size = option.mebibytes();
    constexpr Bytes least = pytorch_sizes::least_own_segment;
    if (conf.large_segment_size <= least) option.refuse(fmt::format("more than {}", least / 1_MiB));
  } else if (key == "roundup_power2_divisions") {
    read_divisions(value, conf.roundup_power2_divisions);
  } else if (key == "garbage_collection_threshold") {
    const double threshold = option.fraction();
    if (threshold == 0 || threshold == 1) option.refuse("a number above 0 and below 1");
    conf.garbage_collection_threshold = threshold;
  } else if (key == "per_process_memory_fraction") {
    conf.per_process_memory_fraction = option.fraction();
  } else if (key == "expandable_segments") {
    if (value != "True" && value != "False") option.refuse("True or False");
    conf.expandable_segments = value == "True";
  } else if (key == "backend") {
    if (value != "native") throw InputError("only backend:native is modelled, not '{}'", value);
  } else if (!key.starts_with("pinned_") && std::ranges::count(alloc_conf_keys(), key) == 0) {
    throw InputError("{}", unknown_name_message("allocator option", key, alloc_conf_keys()));
  }
}

}  // namespace

AllocConf parse_alloc_conf(std::string_view text) {
  AllocConf conf;
  for (const ConfOption& option : conf_options(bare_conf(text))) read_conf_option(option, conf);
  const auto check = [&](std::string_view key, std::optional<Bytes> size) {
    if (size && *size < conf.large_segment_size) {
      throw InputError("{} must be at least {}, the size of a large segment", key,
                       conf.large_segment_size / 1_MiB);
    }
  };
  check("max_split_size_mb", conf.max_split_size);
  check("max_non_split_rounding_mb", conf.max_non_split_rounding);
  return conf;
}

std::string alloc_conf_text(const AllocConf& conf) {
  const AllocConf usual;
  std::vector<std::string> options;
  const auto add = [&](std::string_view key, const auto& value) {
    options.push_back(fmt::format("{}:{}", key, value));
  };
  if (conf.expandable_segments) add("expandable_segments", "True");
  if (conf.large_segment_size != usual.large_segment_size) {
    add("large_segment_size_mb", conf.large_segment_size / 1_MiB);
  }
  if (conf.max_split_size) add("max_split_size_mb", *conf.max_split_size / 1_MiB);
  if (conf.max_non_split_rounding) {
    add("max_non_split_rounding_mb", *conf.max_non_split_rounding / 1_MiB);
  }
  if (conf.roundup_power2_divisions != usual.roundup_power2_divisions) {
    add("roundup_power2_divisions", divisions_text(conf.roundup_power2_divisions));
  }
  if (conf.garbage_collection_threshold > 0) {
    add("garbage_collection_threshold", conf.garbage_collection_threshold);
  }
  if (conf.per_process_memory_fraction < 1) {
    add("per_process_memory_fraction", conf.per_process_memory_fraction);
  }
  return fmt::format("{}", fmt::join(options, ","));
}

}  // namespace oomlab
