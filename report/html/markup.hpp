#pragma once

#include "report/page.hpp"

namespace oomlab {

// Any bytes as text of HTML or XML, also inside a quoted attribute.
std::string markup_text(std::string_view text);

std::string page_as_html(const Page& page);

}  // namespace oomlab
