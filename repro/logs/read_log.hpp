#pragma once

#include <string>
#include <string_view>

#include "repro/incident.hpp"

namespace oomlab {

// "-" is standard input. Throws InputError if the file cannot be read.
Log read_log(const std::string& path);

Log parse_log(std::string_view text, const std::string& path);

}  // namespace oomlab
