#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/bytes.hpp"

namespace oomlab {

// The options of PYTORCH_ALLOC_CONF that decide where blocks land. The defaults are PyTorch's.
struct AllocConf {
  static constexpr std::size_t size_classes = 16;

  std::optional<Bytes> max_split_size;
  std::optional<Bytes> max_non_split_rounding;  // large_segment_size if absent
  Bytes large_segment_size = 20_MiB;
  // By size class: from 1 MiB, from 2 MiB, and so on. 0 and 1 are off.
  std::array<std::uint32_t, size_classes> roundup_power2_divisions{};
  double garbage_collection_threshold = 0;  // acts only under a memory fraction
  double per_process_memory_fraction = 1;
  bool expandable_segments = false;

  bool operator==(const AllocConf&) const = default;
};

// Throws InputError for what PyTorch would refuse. Options that move no block are passed over.
AllocConf parse_alloc_conf(std::string_view text);

// Empty for the defaults.
std::string alloc_conf_text(const AllocConf& conf);

}  // namespace oomlab
