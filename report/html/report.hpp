#pragma once

#include "report/result_file.hpp"

namespace oomlab {

// One page that needs no other file and no script. Throws InputError with the name of a result that
// cannot be shown.
std::string html_report(const std::vector<NamedResult>& results);

}  // namespace oomlab
