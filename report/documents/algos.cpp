#include <fmt/ranges.h>

#include "report/documents/documents.hpp"

namespace oomlab {

std::vector<Json> algos_rows(const Case& subject, const DeviceInfo& device,
                             const OpSurvey& survey) {
  std::vector<Json> rows;
  for (const auto& [engine, result] : survey.rows) {
    Json& row = rows.emplace_back(new_row(subject, device, survey.basis));
    row.update(Json{{"batch", subject.batch},
                    {"layer", survey.layer},
                    {"pass", name_of(pass_of(survey.op))},
                    {"engine", engine ? Json(engine->name) : Json()},
                    {"rank", engine ? or_null(engine->rank) : Json()},
                    {"workspace_bytes", engine ? Json(engine->workspace_bytes) : Json()},
                    {"notes", engine ? notes_json(*engine) : Json::array()},
                    {"status", name_of(result.outcome)},
                    {"reason", or_null(result.reason)},
                    {"checked", result.checked},
                    {"time_ms", result.timing ? Json(result.timing->median_ms) : Json()}});
  }
  return rows;
}

Page algos_page(const Json& document) {
  Page page;
  for (const std::vector<Json>& rows :
       group_rows(document["rows"], {"case", "device", "layout", "dtype", "batch", "layer", "pass",
                                     "workspace_limit_bytes"})) {
    page.emplace_back(Heading{fmt::format("{}: {}, batch {}", row_title(rows[0]),
                                          text_at(rows[0], "layer"), text_at(rows[0], "batch"))});
    Table table{{{"rank", true}, {"engine"}, {"workspace", true}, {"ms", true}, {"notes"}}};
    for (const Json& row : rows) {
      std::vector<std::string> notes = texts_at(row, "notes");
      if (has(row, "reason"))
        notes.push_back(text_at(row, "status") + ": " + text_at(row, "reason"));
      table.rows.push_back({text_at(row, "rank"), text_at(row, "engine"),
                            size_at(row, "workspace_bytes"), number_at(row, "time_ms"),
                            fmt::format("{}", fmt::join(notes, ", "))});
    }
    page.emplace_back(std::move(table));
  }
  page.emplace_back(List{"Notes", context_notes(document)});
  return page;
}

}  // namespace oomlab
