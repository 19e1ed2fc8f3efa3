#pragma once

#include "report/page.hpp"
#include "report/result_file.hpp"

namespace oomlab {

// Joins the rows of two results of one command. A figure regresses if it is worse by more than
// `threshold`, a share of the old one. Throws InputError if no rows can be joined.
Json compare_document(const NamedResult& before, const NamedResult& after, double threshold);
Page compare_page(const Json& document);

}  // namespace oomlab
