#pragma once

#include "report/json.hpp"

namespace oomlab {

// Pages index a document as this release writes it, and a file may be older or edited. This adds
// the keys that they index, as null, and throws if a list that they index is too short.
Json with_missing_keys(Json document);

}  // namespace oomlab
