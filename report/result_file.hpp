#pragma once

#include "core/bytes.hpp"
#include "report/json.hpp"

namespace oomlab {

inline constexpr Bytes max_result_bytes = 1_GiB;

struct NamedResult {
  std::string path;
  Json document;
};

// A JSON result of this release or an earlier one. Throws InputError with the path and the cause.
Json read_result(const std::string& path);

// Whether a device failed at a point, so that running it again may give other rows.
bool has_error_row(const Json& rows);

}  // namespace oomlab
