#include "report/documents/compare.hpp"

#include <cmath>
#include <deque>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "report/documents/common.hpp"

namespace oomlab {
namespace {

constexpr std::string_view first_choice_name = "first choice";

// Which engine comes first matters more than any one engine, so that gets a row of its own.
Json rows_to_compare(const NamedResult& result) {
  const std::string kind = text_at(result.document, "kind");
  Json rows = result.document.value("rows", Json());
  if ((kind != "sweep" && kind != "algos" && kind != "bisect") || !rows.is_array() ||
      rows.empty() || !std::ranges::all_of(rows, &Json::is_object)) {
    throw InputError("{}: compare takes the rows of sweep, algos or bisect", result.path);
  }
  Json firsts = Json::array();
  for (Json& row : rows) {
    if (has(row, "max_input")) row["max_size"] = row["max_input"].back();
    if (row.value("rank", Json()) != 1) continue;
    firsts.push_back(row);
    firsts.back()["chosen"] = std::exchange(firsts.back()["engine"], first_choice_name);
  }
  firsts.insert(firsts.end(), rows.begin(), rows.end());
  return firsts;
}

std::set<Json> distinct_values(const Json& rows, const std::string& key) {
  std::set<Json> values;
  for (const Json& row : rows) values.insert(row.value(key, Json()));
  return values;
}

class Comparison {
 public:
  Comparison(const NamedResult& before, const NamedResult& after, double threshold)
      : old_rows_(rows_to_compare(before)),
        new_rows_(rows_to_compare(after)),
        threshold_(threshold) {
    choose_keys();
    compare_contexts(before.document.value("context", Json::object()),
                     after.document.value("context", Json::object()));
  }

  Json document() && {
    std::map<Json, std::deque<const Json*>> waiting;
    for (const Json& row : new_rows_) waiting[point_of(row)].push_back(&row);
    Json rows = Json::array();
    Json only_old = Json::array();
    for (const Json& row : old_rows_) {
      std::deque<const Json*>& partners = waiting[point_of(row)];
      if (partners.empty()) {
        only_old.push_back(point_of(row));
        continue;
      }
      rows.push_back(compared(row, *partners.front()));
      partners.pop_front();
    }
    Json only_new = Json::array();
    for (const auto& [point, partners] : waiting)
      only_new.insert(only_new.end(), partners.size(), point);
    return {{"threshold", threshold_},
            {"regressions", std::ranges::count_if(
                                rows, [](const Json& row) { return is_set(row, "regression"); })},
            {"context_changes", changes_},
            {"keys", keys_},
            {"rows", rows},
            {"only_old", only_old},
            {"only_new", only_new}};
  }

 private:
  // A setting with one value in each file is what is being compared, and so is no key.
  void choose_keys() {
    for (const std::string key : {"case", "device", "layout", "dtype", "batch", "layer", "pass",
                                  "engine", "framework", "mode", "optimizer", "amp", "accumulate",
                                  "engine_policy", "workspace_limit_bytes", "basis"}) {
      if (!old_rows_[0].contains(key) || !new_rows_[0].contains(key)) continue;
      const std::set<Json> before = distinct_values(old_rows_, key);
      const std::set<Json> after = distinct_values(new_rows_, key);
      if (before.size() == 1 && after.size() == 1) {
        note_change(key, *before.begin(), *after.begin());
      } else if (key != "basis") {
        keys_.push_back(key);
      }
    }
  }

  void note_change(const std::string& what, const Json& before, const Json& after) {
    if (before != after) add_once(changes_, Json{{"what", what}, {"old", before}, {"new", after}});
  }

  void compare_contexts(const Json& before, const Json& after) {
    note_change("oomlab", before.value("oomlab", Json()), after.value("oomlab", Json()));
    const Json old_devices = before.value("devices", Json::object());
    const Json new_devices = after.value("devices", Json::object());
    const bool is_pair = old_devices.size() == 1 && new_devices.size() == 1;
    for (const auto& [id, facts] : old_devices.items()) {
      const Json others = is_pair ? new_devices.front() : new_devices.value(id, Json::object());
      for (const auto& [name, value] : facts.items()) {
        if (others.contains(name)) note_change(name, value, others[name]);
      }
    }
  }

  Json point_of(const Json& row) const {
    Json point = Json::object();
    for (const std::string& key : keys_) point[key] = row.value(key, Json());
    return point;
  }

  // The quartiles must bear a change out, and be narrow enough to rule one out.
  std::string time_verdict(const Json& before, const Json& after, double change) const {
    const auto quartile = [](const Json& row, const char* key) {
      return row[has(row, key) ? key : "time_ms"].get<double>();
    };
    if (change > threshold_) {
      return quartile(after, "q1_ms") > quartile(before, "q3_ms") ? "slower" : "too_noisy";
    }
    if (change < -threshold_) {
      return quartile(after, "q3_ms") < quartile(before, "q1_ms") ? "faster" : "too_noisy";
    }
    const auto is_steady = [&](const Json& row) {
      return quartile(row, "q3_ms") - quartile(row, "q1_ms") <=
             2 * threshold_ * quartile(row, "time_ms");
    };
    return is_steady(before) && is_steady(after) ? "same" : "too_noisy";
  }

  Json compared(const Json& before, const Json& after) const {
    Json row = point_of(before);
    bool regression = false;
    const auto add = [&](const char* key, Json change, const std::string& verdict) {
      row["changes"][key] = {{"old", before[key]},
                             {"new", after[key]},
                             {"change", std::move(change)},
                             {"verdict", verdict}};
      regression = regression || verdict == "worse" || verdict == "slower";
    };
    row["changes"] = Json::object();
    if (has(before, "status") && has(after, "status") && before["status"] != after["status"]) {
      add("status", nullptr,
          before["status"] == "fits"  ? "worse"
          : after["status"] == "fits" ? "better"
                                      : "other");
    }
    if (has(before, "chosen") && has(after, "chosen") && before["chosen"] != after["chosen"]) {
      add("chosen", nullptr, "other");
    }
    for (const char* key :
         {"workspace_bytes", "peak_bytes", "reserved_bytes", "max_batch", "max_size", "time_ms"}) {
      const bool is_largest = std::string_view(key).starts_with("max_");
      // The peaks of two largest batches say nothing.
      const bool is_search = before.contains("max_batch") || before.contains("max_input");
      if (!has(before, key) || !has(after, key) || (is_search && !is_largest)) continue;
      const auto old_value = before[key].get<double>();
      const auto new_value = after[key].get<double>();
      const double change = old_value == new_value ? 0 : new_value / old_value - 1;
      const bool is_worse = is_largest ? change < 0 : change > 0;
      add(key, std::isfinite(change) ? Json(change) : Json(),
          std::string_view(key) == "time_ms" ? time_verdict(before, after, change)
          : std::abs(change) <= threshold_   ? "same"
          : is_worse                         ? "worse"
                                             : "better");
    }
    row["regression"] = regression;
    return row;
  }

  Json old_rows_, new_rows_;
  double threshold_;
  std::vector<std::string> keys_;
  std::vector<Json> changes_;
};

std::string compared_figure(const std::string& key, const Json& change, const char* side) {
  if (key.ends_with("_bytes")) return size_at(change, side);
  // An engine's knobs would not fit the table.
  if (key == "chosen") return split(text_at(change, side) + "{", '{').front();
  return key == "time_ms" ? number_at(change, side) + " ms" : text_at(change, side);
}

}  // namespace

Json compare_document(const NamedResult& before, const NamedResult& after, double threshold) {
  if (before.document["kind"] != after.document["kind"]) {
    throw InputError("{} is from {}, but {} is from {}", before.path,
                     text_at(before.document, "kind"), after.path, text_at(after.document, "kind"));
  }
  Json document = new_document("compare");
  document.update(Json{{"old", before.path}, {"new", after.path}});
  try {
    document.update(Comparison(before, after, threshold).document());
  } catch (const Json::exception& error) {
    throw InputError("{} or {} is damaged: {}", before.path, after.path, error.what());
  }
  if (document["rows"].empty()) {
    throw InputError("{} and {} have no point in common; rows are joined by {}", before.path,
                     after.path, fmt::join(texts_at(document, "keys"), ", "));
  }
  return document;
}

Page compare_page(const Json& document) {
  constexpr std::size_t most_shown = 40;
  Fields context;
  for (const Json& change : document["context_changes"]) {
    context.add(text_at(change, "what"), text_at(change, "old") + " -> " + text_at(change, "new"));
  }
  Table table{{{"point"}, {"figure"}, {"old", true}, {"new", true}, {"change", true}, {""}}};
  std::vector<Json> rows = document["rows"];
  std::ranges::stable_partition(rows, [](const Json& row) { return is_set(row, "regression"); });
  std::size_t changed = 0;
  for (const Json& row : rows) {
    std::vector<std::string> point;
    for (const std::string& key : texts_at(document, "keys"))
      point.push_back(text_at(row, key.c_str()));
    for (const auto& [key, change] : row["changes"].items()) {
      if (change["verdict"] == "same" || ++changed > most_shown) continue;
      std::string verdict = text_at(change, "verdict");
      if (verdict == "too_noisy") verdict = "too noisy to tell";
      table.rows.push_back(
          {fmt::format("{}", fmt::join(point, " ")),
           key.ends_with("_bytes") ? key.substr(0, key.rfind('_')) : key,
           compared_figure(key, change, "old"), compared_figure(key, change, "new"),
           has(change, "change") ? fmt::format("{:+.1f}%", 100 * change["change"].get<double>())
                                 : "",
           verdict == "other" ? "" : verdict});
    }
  }
  List notes{"Notes"};
  if (changed > most_shown) {
    notes.items.push_back(
        fmt::format("{} more changes are in --format json.", changed - most_shown));
  }
  for (const auto& [key, file] : {std::pair{"only_old", "old"}, {"only_new", "new"}}) {
    if (document[key].empty()) continue;
    notes.items.push_back(
        fmt::format("{} rows are only in {}.", document[key].size(), text_at(document, file)));
  }
  return {Heading{fmt::format("{} against {}", text_at(document, "new"), text_at(document, "old"))},
          context,
          Paragraph{fmt::format("Of {} rows in both, {} regressed by more than {}.{}", rows.size(),
                                text_at(document, "regressions"), percent_at(document, "threshold"),
                                changed == 0 ? " All figures are the same within that." : "")},
          table, notes};
}

}  // namespace oomlab
