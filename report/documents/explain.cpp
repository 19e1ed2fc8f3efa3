#include <fmt/ranges.h>

#include "report/documents/documents.hpp"
#include "repro/advice.hpp"

namespace oomlab {
namespace {

Json incident_json(const Incident& incident, const Log& log) {
  Json json{{"log", log.path},
            {"line", incident.line},
            {"framework", incident.framework},
            {"fatal", incident.fatal},
            {"device", or_null(incident.device)},
            {"shape", or_null(incident.shape)},
            {"dtype", or_null(incident.dtype)},
            {"node", or_null(incident.node)},
            {"op", or_null(incident.op)}};
  Json approximate = Json::array();
  for (const auto& [key, figure] : {std::pair{"requested_bytes", incident.requested},
                                    {"limit_bytes", incident.limit},
                                    {"in_use_bytes", incident.in_use},
                                    {"largest_free_bytes", incident.largest_free}}) {
    json[key] = figure ? Json(figure->value) : Json();
    if (figure && !figure->is_exact()) approximate.push_back(key);
  }
  const Diagnosis diagnosis = diagnose(incident, log.context);
  json["approx"] = approximate;
  json["cause"] = name_of(diagnosis.cause);
  json["cause_basis"] = diagnosis.arithmetic;
  json["cause_lines"] = diagnosis.lines;
  json["advice"] = advise(incident, log.context, diagnosis.cause);
  return json;
}

std::string what_failed(const Json& incident) {
  std::vector<std::string> parts{text_at(incident, "dtype") + text_at(incident, "shape"),
                                 size_at(incident, "requested_bytes")};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

void add_incident(Page& page, const Json& incident) {
  page.emplace_back(
      Heading{fmt::format("{}:{}: {} ran out of memory{}{}", text_at(incident, "log"),
                          text_at(incident, "line"), text_at(incident, "framework"),
                          has(incident, "device") ? " on " : "", text_at(incident, "device"))});
  Fields fields;
  fields.add("request", what_failed(incident));
  fields.add("op", text_at(incident, "op"));
  fields.add("node", text_at(incident, "node"));
  const auto lines = incident["cause_lines"].get<std::vector<std::size_t>>();
  fields.add("cause", fmt::format("{}: {} (line{} {})", text_at(incident, "cause"),
                                  text_at(incident, "cause_basis"), lines.size() > 1 ? "s" : "",
                                  fmt::join(lines, ", ")));
  page.emplace_back(std::move(fields));
  page.emplace_back(List{"What to do", texts_at(incident, "advice"), true});
}

}  // namespace

Json explain_document(const std::vector<Log>& logs) {
  Json document = new_document("explain");
  document["logs"] = Json::array();
  document["incidents"] = Json::array();
  for (const Log& log : logs) {
    document["logs"].push_back({{"log", log.path}, {"fatal", log.first_fatal() != nullptr}});
    for (const Incident& incident : log.incidents)
      document["incidents"].push_back(incident_json(incident, log));
  }
  return document;
}

Page explain_page(const Json& document) {
  Page page;
  for (const Json& log : document["logs"]) {
    std::size_t survived = 0;
    for (const Json& incident : document["incidents"]) {
      if (incident["log"] != log["log"]) continue;
      if (is_set(incident, "fatal")) {
        add_incident(page, incident);
      } else {
        ++survived;
      }
    }
    if (!is_set(log, "fatal"))
      page.emplace_back(Heading{text_at(log, "log") + ": no fatal out-of-memory error"});
    if (survived > 0) {
      page.emplace_back(Paragraph{fmt::format(
          "{} optional request{} failed, and the program went on. That costs speed at most.",
          survived, survived > 1 ? "s" : "")});
    }
  }
  return page;
}

}  // namespace oomlab
