#pragma once

#include "report/json.hpp"
#include "report/page.hpp"
#include "repro/rebuild/network_match.hpp"

namespace oomlab {

Json matches_json(const std::vector<NetworkMatch>& matches, const Incident& incident);
void show_matches(const Json& document, Page& page);

}  // namespace oomlab
