#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/bytes.hpp"

namespace oomlab {

// A GPU model: a file of configs/gpus/, or one captured from a live card.
struct GpuProfile {
  std::string id;    // "t4"
  std::string name;  // "Tesla T4"
  int compute_capability = 0;  // 75 for 7.5
  int sm_count = 0;
  Bytes total_bytes = 0;
  Bytes reserve_bytes = 0;  // set aside for the CUDA context and the libraries' kernels
  Bytes l2_bytes = 0;

  Bytes usable_bytes() const { return saturating_subtract(total_bytes, reserve_bytes); }
};

// Ordered by memory, smallest first.
const std::vector<GpuProfile>& gpu_catalogue();

// A model of the catalogue, or the path of a profile. Throws InputError with the nearest model.
GpuProfile find_gpu(const std::string& model_or_path);

GpuProfile parse_gpu_profile(std::string_view text, const std::string& path);
std::string gpu_profile_text(const GpuProfile& profile);

}  // namespace oomlab
