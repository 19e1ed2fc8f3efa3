#include "repro/logs/read_log.hpp"

#include <algorithm>

#include "io/files.hpp"
#include "repro/logs/readers.hpp"

namespace oomlab {

const Incident* Log::first_fatal() const {
  const auto found = std::ranges::find(incidents, true, &Incident::fatal);
  return found == incidents.end() ? nullptr : &*found;
}

Log parse_log(std::string_view text, const std::string& path) {
  Reading reading;
  Rules rules;
  for (const auto reader : {bfc_rules, tensorflow_rules, context_rules}) {
    std::ranges::move(reader(reading), std::back_inserter(rules));
  }
  Scanner scanner(std::move(rules));
  scanner.feed(text, 1);
  scanner.flush();
  Log log{path, std::move(reading.incidents).finish(), std::move(reading.context)};
  for (Incident& incident : log.incidents) {
    finish_tensorflow(incident);
    const auto announced = log.context.limits.find(incident.device);
    if (!incident.limit && announced != log.context.limits.end())
      incident.limit = announced->second;
  }
  return log;
}

Log read_log(const std::string& path) { return parse_log(read_file(path, 256_MiB), path); }

}  // namespace oomlab
