
#include "repro/logs/readers/readers.hpp"
#include "repro/logs/text/first_group.hpp"

namespace oomlab {
namespace {

// JAX and TensorFlow both print these. The rest of the log tells which it was.
constexpr std::string_view xla = "xla";

Incident& begin_xla(Reading& reading, const Match& match, std::string_view device = {}) {
  Incident& incident = reading.begin(xla, match);
  incident.device = device;
  reading.awaits_node = true;
  return incident;
}

// Where no convolution engine got its workspace, each prints a line. They are one failure.
void failed_allocation(Reading& reading, const Match& match) {
  const Incident* open = reading.open(xla, match);
  if (match.has(1) && open != nullptr && open->kind == IncidentKind::library) return;
  Incident& incident = begin_xla(reading, match, match.has(4) ? "cpu" : "");
  incident.requested = match.rounded(2);
  if (match.has(1)) incident.kind = IncidentKind::library;
}

void add_peak_buffer(Reading& reading, const Match& match) {
  constexpr std::size_t most_kept = 3;
  static const RE2 shape(R"([Ss]hape:\(?([a-z]+\d*\[[\d,]*\]))", RE2::Latin1);
  Incident* incident = reading.open(xla, match);
  const std::optional<Figure> size = match.rounded(1);
  if (incident == nullptr || !size || incident->peak_buffers.size() == most_kept) return;
  incident->peak_buffers.push_back({first_group(match.following({"======"}), shape), size->value});
}

}  // namespace

Reader xla_reader(Reading& reading) {
  const auto exact = [&](const Match& match) {
    Incident& incident = begin_xla(reading, match);
    incident.requested = match.exact(1);
    if (match.has(2)) incident.device = "gpu:" + match.word(2);
  };
  return {
      {{R"((on CUDNN engine [\w{}=,#]+: RESOURCE_EXHAUSTED:)? Out of memory while trying to allocate)" OOMLAB_SIZE
        "(with allocator cpu)?",
        [&](const Match& match) { failed_allocation(reading, match); }},
       {"Convolution performance may be suboptimal|Falling back to default algorithm",
        [&](const Match& match) {
          if (Incident* incident = reading.open(xla, match)) incident->fatal = false;
        }},
       {R"(Allocation \(size=(\d+)\) would exceed memory \(size=(\d+)\))",
        [&](const Match& match) {
          Incident& incident = begin_xla(reading, match, "tpu");
          incident.requested = match.exact(1);
          incident.limit = match.exact(2);
        }},
       {R"(Failed to allocate request for [\d.]+[A-Za-z]+ \((\d+)B\) (?:on device ordinal (\d{1,2}))?)",
        exact},
       {R"(cuMemAllocAsync failed to allocate (\d+) bytes)", exact},
       {R"(Failed to allocate (\d+) bytes for new constant)", exact},
       {R"(Out of memory allocating (\d+) bytes(?:[^(]|$))",
        [&](const Match& match) {
          Incident& incident = begin_xla(reading, match, "cpu");
          incident.requested = match.exact(1);
        }},
       {R"(Attempting to (?:allocate|reserve) (\d+\.\d+)([KMGT]) [\w.]*? That was not possible\. There are (\d+(?:\.\d+)?)([KMGTB]) free)",
        [&](const Match& match) {
          Incident& incident = begin_xla(reading, match);
          incident.requested = match.rounded(1);
          incident.device_free = match.rounded(3);
        }},
       {R"(Ran out of memory in memory space \w+\. Used (\d+\.\d+)([KMGT]) of (\d+\.\d+)([KMGT]))",
        [&](const Match& match) {
          Incident& incident = begin_xla(reading, match, "tpu");
          incident.requested = match.rounded(1);
          incident.limit = match.rounded(3);
        }},
       {R"(Buffer \d+: Size:)" OOMLAB_SIZE,
        [&](const Match& match) { add_peak_buffer(reading, match); }}},
      {"Out of memory", "ailed to allocate", "That was not possible", "Peak buffers",
       "would exceed memory"}};
}

}  // namespace oomlab
