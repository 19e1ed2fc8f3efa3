#include "report/documents/network.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "report/documents/documents.hpp"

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

std::string way_name(const std::string& kind) {
  static const std::map<std::string, std::string> names{
      {"expandable_segments", "expandable segments"},
      {"layout", "the other layout"},
      {"amp", "mixed precision"},
      {"accumulate", "smaller batches"},
      {"checkpoints", "checkpointing"},
      {"optimizer", "a lighter optimizer"},
      {"card", "any card of the catalogue"}};
  return names.at(kind);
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

std::string step_point_text(const Json& point) {
  const std::string stage = text_at(point, "stage");
  const std::string layer = has(point, "layer") ? ", at " + text_at(point, "layer") : "";
  if (stage == "setup") return "the set-up" + layer;
  const std::string part =
      stage == "recompute" ? "recomputation" : stage + (stage == "update" ? "" : " pass");
  return fmt::format("the {} of step {}{}", part, text_at(point, "step"), layer);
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

void set_ways_to_fit(Json& row, const WaysToFit& found) {
  const auto names = [](const std::vector<WayKind>& kinds) {
    Json list = Json::array();
    for (const WayKind kind : kinds) list.push_back(name_of(kind));
    return list;
  };
  Json ways = Json::array();
  for (const WayToFit& way : found.ways) {
    ways.push_back({{"kinds", names(way.kinds)},
                    {"change", way.change},
                    {"flags", way.flags},
                    {"device", way.device},
                    {"basis", name_of(way.trial.basis)},
                    {"fits", way.trial.fits()},
                    {"peak_bytes", way.trial.peak_bytes},
                    {"reserved_bytes", way.trial.reserved_bytes}});
  }
  row["wanted_batch"] = found.batch;
  row["ways_to_fit"] = ways;
  row["not_enough"] = names(found.not_enough);
}

void show_ways_to_fit(const Json& row, Page& page) {
  if (!has(row, "ways_to_fit")) return;
  const std::string what =
      fmt::format("batch {} fit on {}{}", text_at(row, "wanted_batch"), text_at(row, "device"),
                  has(row, "layout") ? ", " + text_at(row, "layout") : "");
  List ways{fmt::format("Ways to make {}, the mildest first", what), {}, true};
  for (const Json& way : row["ways_to_fit"]) {
    ways.items.push_back(fmt::format("{}; peak {} ({}): `{}`", text_at(way, "change"),
                                     size_at(way, "peak_bytes"), text_at(way, "basis"),
                                     text_at(way, "flags")));
  }
  if (ways.items.empty())
    page.emplace_back(Paragraph{fmt::format("No one change, and no two, make {}.", what)});
  page.emplace_back(std::move(ways));
  std::vector<std::string> others = texts_at(row, "not_enough");
  std::ranges::transform(others, others.begin(), way_name);
  if (!others.empty())
    page.emplace_back(Paragraph{fmt::format("Not enough alone: {}.", fmt::join(others, ", "))});
}

Json matches_json(const std::vector<NetworkMatch>& matches, const Incident& incident) {
  Json list = Json::array();
  for (const NetworkMatch& match : matches) {
    const Request& request = match.failure.request;
    const std::vector<PlacedLayer> layers = place_layers(match.subject);
    const auto layer = std::ranges::find(layers, match.failure.at.layer, &PlacedLayer::name);
    Json entry{{"batch", match.subject.batch}, {"layout", name_of(match.subject.layout)}};
    entry.update(step_point_json(match.failure.at));
    entry.update(
        Json{{"op", layer == layers.end() ? Json() : Json(name_of(layer->kind))},
             {"tensor", request.tensor},
             {"shape", request.shape.empty() ? Json() : Json(request.shape)},
             {"bytes", request.bytes},
             {"in_use_bytes", match.own_bytes},
             {"logged_in_use_bytes", incident.in_use ? Json(incident.in_use->value) : Json()},
             {"match", name_of(match.kind)}});
    list.push_back(std::move(entry));
  }
  return list;
}

void show_matches(const Json& document, Page& page) {
  if (!has(document, "matches") || document["matches"].empty()) return;
  constexpr std::size_t widest_name = 24;
  Table table{{{"batch", true}, {"layer"}, {"op"}, {"stage"}, {"in use", true}, {"match"}}};
  for (const Json& match : document["matches"]) {
    std::string layer = text_at(match, "layer");
    if (layer.size() > widest_name) layer = "..." + layer.substr(layer.size() + 3 - widest_name);
    table.rows.push_back({text_at(match, "batch"), layer, text_at(match, "op"),
                          text_at(match, "stage"), size_at(match, "in_use_bytes"),
                          text_at(match, "match")});
  }
  const std::string logged = size_at(document["matches"][0], "logged_in_use_bytes");
  page.emplace_back(Heading{"Where the network agrees with the log, best first"});
  page.emplace_back(std::move(table));
  page.emplace_back(Paragraph{fmt::format(
      "in use is the network's own; {}. alone: it fails there under the log's limit. held: it does "
      "with the rest held. forced: only under a limit chosen for it. Other networks and settings "
      "may agree as well.",
      logged.empty() ? "the log states none" : "the log has " + logged)});
}

}  // namespace oomlab
