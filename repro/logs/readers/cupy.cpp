#include "repro/logs/readers/readers.hpp"

namespace oomlab {

Reader cupy_reader(Reading& reading) {
  return {
      {{R"(Out of memory allocating ([\d,]+) bytes \(allocated so far: ([\d,]+) bytes (?:, limit set to: ([\d,]+))?)",
        [&](const Match& match) {
          Incident& incident = reading.begin("cupy", match);
          incident.requested = match.exact(1);
          incident.in_use = match.exact(2);
          incident.limit = match.exact(3);
        }},
       // Before 7.0 the second figure included the request.
       {R"([Oo]ut of memory (?:to allocate|allocating) ([\d,]+) bytes \(total ([\d,]+) bytes)",
        [&](const Match& match) {
          Incident& incident = reading.begin("cupy", match);
          incident.requested = match.exact(1);
          if (const auto total = match.exact(2); total && incident.requested) {
            incident.in_use = Figure::exact(
                saturating_subtract(total->value, incident.requested->value), total->line);
          }
        }},
       bare_failure(reading, "cupy", "CUDARuntimeError: cudaErrorMemoryAllocation")},
      {"OutOfMemory"}};
}

}  // namespace oomlab
