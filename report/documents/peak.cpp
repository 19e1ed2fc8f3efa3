#include "report/documents/peak.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "report/documents/common.hpp"

namespace oomlab {

namespace {

std::string shares_text(std::vector<LayerShare> shares) {
  std::ranges::stable_sort(shares, std::greater{}, &LayerShare::bytes);
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : shares) {
    if (bytes != 0) parts.push_back(fmt::format("{} {}", name, format_size(bytes)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

void set_peak_details(Json& row, const Trial& trial) {
  const bool has_steps = trial.fits() && trial.steps > 0;
  Json holders = Json::array();
  for (const auto& [layer, bytes] : trial.peak_holders)
    holders.push_back({{"layer", layer}, {"bytes", bytes}});
  row["peak_at"] = has_steps ? step_point_json(trial.peak_at) : Json();
  row["peak_holders"] = has_steps ? holders : Json();
  row["steps"] = has_steps ? Json(trial.steps) : Json();
  row["settled_peak_bytes"] =
      has_steps && trial.settled_peak_bytes != 0 ? Json(trial.settled_peak_bytes) : Json();
}

void show_peak_details(const Json& row, Page& page) {
  if (!has(row, "peak_at")) return;
  std::vector<LayerShare> roles;
  for (const auto& [role, bytes] : row["peak_by_role"].items())
    roles.push_back({role, bytes.get<Bytes>()});
  std::vector<LayerShare> holders;
  for (const Json& holder : row["peak_holders"])
    holders.push_back({text_at(holder, "layer"), holder["bytes"].get<Bytes>()});
  Fields fields;
  fields.add("falls in", step_point_text(row["peak_at"]));
  fields.add("by role", shares_text(roles));
  fields.add("most held by", shares_text(holders));
  page.emplace_back(Heading{
      fmt::format("The peak at batch {}, {}", text_at(row, "batch"), size_at(row, "peak_bytes"))});
  page.emplace_back(std::move(fields));
}

}  // namespace oomlab
