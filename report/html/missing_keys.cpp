#include "report/html/missing_keys.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace oomlab {
namespace {

struct IndexedKeys {
  const char* kinds;
  const char* path;  // a list on the way stands for each of its items
  const char* keys;
};

constexpr const char* reproduction_keys = "case failed fix device basis";

constexpr std::array indexed_keys{
    IndexedKeys{"sweep algos bisect replay what_if devices selftest compare", "", "rows"},
    IndexedKeys{"sweep algos bisect", "rows",
                "mode framework layout dtype status notes batch peak_bytes samples stopped "
                "throttled_samples failed"},
    IndexedKeys{"sweep", "rows", "knee_batch peak_by_role peak_holders"},
    IndexedKeys{"sweep", "rows peak_holders", "bytes"},
    IndexedKeys{"bisect", "rows", "max_batch best_layout gaps max_size step trials"},
    IndexedKeys{"repro", "", reproduction_keys},
    IndexedKeys{"repro", "rows", reproduction_keys},
    IndexedKeys{"repro", "fix", "scope"},
    IndexedKeys{"repro", "rows fix", "scope"},
    IndexedKeys{"explain", "", "logs incidents"},
    IndexedKeys{"explain", "logs", "incidents cause"},
    IndexedKeys{"explain", "incidents", "framework cause_lines"},
    IndexedKeys{"explain", "incidents heap", "largest_holders pins"},
    IndexedKeys{"explain", "logs snapshot", "devices"},
    IndexedKeys{"explain", "logs snapshot devices", "entries live_at_peak pins leaks"},
    IndexedKeys{"replay", "", "compared differing_lines"},
    IndexedKeys{"replay what_if", "snapshot", "devices"},
    IndexedKeys{"replay what_if", "snapshot devices", "entries live_at_peak pins leaks"},
    IndexedKeys{"what_if", "", "devices"},
    IndexedKeys{"compare", "", "context_changes only_old only_new"},
    IndexedKeys{"compare", "rows", "changes"},
    IndexedKeys{"selftest", "rows", "verdict"}};

void add_null_keys(Json& value, std::span<const std::string> path,
                   const std::vector<std::string>& keys) {
  if (value.is_array()) {
    for (Json& item : value) add_null_keys(item, path, keys);
  } else if (value.is_object() && path.empty()) {
    for (const std::string& key : keys) value.emplace(key, nullptr);
  } else if (value.is_object() && value.contains(path.front())) {
    add_null_keys(value[path.front()], path.subspan(1), keys);
  }
}

void check_incident_lists(const Json& document) {
  Bytes counted = 0;
  for (const Json& log : document["logs"])
    counted = checked_add(counted, log["incidents"].get<Bytes>());
  if (counted != document["incidents"].size())
    throw InputError("'logs' and 'incidents' do not agree");
  for (const Json& incident : document["incidents"]) {
    if (!is_set(incident, "fatal") && texts_at(incident, "advice").empty())
      throw InputError("an incident has no 'advice'");
  }
}

}  // namespace

Json with_missing_keys(Json document) {
  const std::string kind = text_at(document, "kind");
  document["context"].emplace("devices", Json::object());
  for (const auto& [kinds, path, keys] : indexed_keys) {
    if (std::ranges::count(split(kinds, ' '), kind) == 0) continue;
    add_null_keys(document, *path == '\0' ? std::vector<std::string>{} : split(path, ' '),
                  split(keys, ' '));
  }
  if (kind == "explain") check_incident_lists(document);
  if (document.contains("rows") && !document["rows"].is_array())
    throw InputError("it has no list of 'rows'");
  if ((kind == "bisect" || kind == "selftest") && document["rows"].empty() &&
      !has(document, "shard"))
    throw InputError("it has no rows");
  return document;
}

}  // namespace oomlab
