#pragma once

#include "harness/search/command_search.hpp"
#include "report/json.hpp"
#include "report/page.hpp"

namespace oomlab {

// The one row of `bisect --command`. `varied` is "batch" or "size".
Json command_row(const CommandSearch& search, const std::string& command, const std::string& varied,
                 const std::string& log_folder);
Page command_page(const Json& document);

}  // namespace oomlab
