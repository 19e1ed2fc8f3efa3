#pragma once

#include "harness/size_search.hpp"
#include "harness/ways_to_fit.hpp"
#include "report/json.hpp"
#include "report/page.hpp"
#include "repro/rebuild/network_match.hpp"

// What several commands say about whole networks.

namespace oomlab {

// Sets `peak_at`, `peak_holders`, `steps` and `settled_peak_bytes`.
void set_peak_details(Json& row, const Trial& trial);
void show_peak_details(const Json& row, Page& page);
// "the backward pass of step 2, at layer4.2.conv3"
std::string step_point_text(const Json& point);

// Sets `ways_to_fit`, `not_enough` and `wanted_batch`.
void set_ways_to_fit(Json& row, const WaysToFit& found);
// Nothing if the row has none of those.
void show_ways_to_fit(const Json& row, Page& page);

Json matches_json(const std::vector<NetworkMatch>& matches, const Incident& incident);
void show_matches(const Json& document, Page& page);

Json size_row(const Case& subject, const DeviceInfo& device, const SizeBisection& result);
// "3x512x512", "~3x512x512" if not exact
std::string size_cell(const Json& row);
Page size_page(const Json& document);

}  // namespace oomlab
