#include "report/html/charts.hpp"

#include <fmt/format.h>

#include "report/documents/algos.hpp"
#include "report/documents/bisect.hpp"
#include "report/documents/common.hpp"
#include "report/documents/sweep.hpp"

namespace oomlab {

std::vector<Chart> charts_of_result(const Json& document) {
  std::vector<Chart> charts;
  const std::string kind = text_at(document, "kind");
  const Json none = Json::array();
  const auto list = [&](const char* key) -> const Json& {
    return has(document, key) ? document[key] : none;
  };
  const auto for_each = [&](const auto& items, const auto& add) {
    for (const auto& item : items) {
      if (charts.size() <= most_charts_of_a_result) add(item, charts);
    }
  };
  if (kind == "explain") {
    for_each(group_rows(list("incidents"), {"log", "fatal"}), [](const auto& alike, auto& all) {
      if (is_set(alike.front(), "fatal")) add_heap_chart(alike.front(), all);
    });
  } else if (kind == "repro") {
    for_each(has(document, "rows") ? list("rows") : Json::array({document}), [](const Json& row,
                                                                                auto& all) {
      add_step_chart(row, text_at(row.at("case"), "name") + " on " + text_at(row, "device"), all);
    });
  } else if (kind == "sweep") {
    for_each(group_rows(list("rows"), sweep_series_keys()), add_batch_charts);
    for_each(list("timelines"), [](const Json& entry, auto& all) {
      add_step_chart(
          entry,
          fmt::format("{} on {}, batch {}, {} {}", text_at(entry, "case"), text_at(entry, "device"),
                      text_at(entry, "batch"), text_at(entry, "layout"), setting_text(entry)),
          all);
    });
  } else if (kind == "algos") {
    for_each(group_rows(list("rows"), algos_op_keys()), add_engine_chart);
  } else if (kind == "bisect" && !list("rows").empty() && has(list("rows")[0], "placeholder")) {
    add_trials_chart(list("rows")[0], charts);
  } else if (kind == "bisect") {
    for_each(group_rows(list("rows"), bisect_setting_keys()), add_matrix_chart);
  }
  return charts;
}

Drawing::Key draw_limit(Drawing& drawing, const Plot& plot, const Json& row, bool is_in_view) {
  const double y = plot.y(amount_at(row, "limit_bytes"));
  if (is_in_view) drawing.line(Plot::left, y, Plot::right, y, "ring");
  return {Drawing::Key::Shape::line, "ring",
          "limit " + size_at(row, "limit_bytes") + (is_in_view ? "" : ", above the scale")};
}

}  // namespace oomlab
