#pragma once

#include <optional>
#include <string>
#include <string_view>

// What terminals, web pages, launchers and chat programs add to a log.

namespace oomlab {

std::string without_colours(std::string_view raw);

// Takes out colour codes, HTML tags and Markdown's bold marks, and decodes entities and JSON's
// escapes. Lines stay where they are.
std::string without_markup(std::string_view raw);

// Takes quote marks, time stamps and the names of ranks and containers off a line's start.
// Returns the rank, if one is named.
std::optional<int> strip_prefixes(std::string_view& line);

}  // namespace oomlab
