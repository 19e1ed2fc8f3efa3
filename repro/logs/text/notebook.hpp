#pragma once

#include <string>
#include <string_view>

#include "core/bytes.hpp"

namespace oomlab {

inline constexpr Bytes max_notebook_bytes = 256_MiB;
inline constexpr int max_notebook_depth = 100;

// By its first bytes, so that a notebook is also known on standard input.
bool looks_like_notebook(std::string_view start);

// What a Jupyter notebook's cells printed, in order. Their source is left out: an error that is
// quoted there did not happen here. Throws InputError.
std::string notebook_outputs(std::string_view text, const std::string& path);

}  // namespace oomlab
