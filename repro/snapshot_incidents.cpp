#include "repro/snapshot_incidents.hpp"

#include "harness/memory/pytorch_sizes.hpp"
#include "repro/advice/advice.hpp"

namespace oomlab {
namespace {

// A snapshot states neither the card's size nor a cap. PyTorch could have had what it held and what
// was free, unless so much was free that only a cap explains the failure.
Incident incident_from(const SnapshotOom& oom, const DeviceAnalysis& device,
                       const std::optional<GpuProfile>& card) {
  const auto exact = [&](Bytes bytes) { return Figure::exact(bytes, oom.entry + 1); };
  Incident incident{.framework = "pytorch",
                    .line = oom.entry + 1,
                    .device = fmt::format("gpu:{}", device.device),
                    .requested = exact(oom.requested),
                    .in_use = exact(oom.in_use),
                    .device_free = exact(oom.device_free),
                    .cached = exact(oom.reserved - oom.in_use),
                    .allocator_setting = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"};
  if (oom.largest_free) incident.largest_free = exact(*oom.largest_free);
  incident.limit = incident.capacity =
      exact(std::max(oom.reserved + oom.device_free, card ? card->total_bytes : 0));
  if (only_a_cap_refuses(oom.requested, oom.device_free)) {
    incident.limit = exact(device.peak_reserved);
    incident.limit->high =
        std::max(device.peak_reserved, oom.reserved + caching_segment_size(oom.requested));
  }
  return incident;
}

std::vector<std::string> advice_on(const SnapshotIncident& found, const SnapshotAnalysis& analysis,
                                   const DeviceAnalysis& device) {
  std::vector<std::string> advice = advise(found.incident, {}, found.diagnosis.cause, {});
  if (contains(analysis.alloc_conf, "expandable_segments:True")) {
    std::erase_if(advice, [&](const std::string& item) {
      return contains(item, found.incident.allocator_setting);
    });
  }
  // A leak that is small beside the rest is not why memory ran out.
  if (!device.leaks.empty() && device.leaks[0].bytes >= found.incident.in_use->value / 20) {
    const Leak& leak = device.leaks[0];
    advice.insert(
        advice.begin(),
        fmt::format("Memory from {} grows by {} a step. Find what keeps those tensors, such as a "
                    "list or a running total, and keep `.item()` or `.detach().cpu()` instead.",
                    site_text(analysis.sites[leak.site]), format_size(leak.bytes / leak.steps)));
  }
  return advice;
}

}  // namespace

std::string site_text(const Site& site) {
  if (site.file.empty()) return "code with no recorded frame";
  return fmt::format("{}:{} in {}", site.file, site.line, site.function);
}

std::vector<SnapshotIncident> incidents_of(const SnapshotAnalysis& analysis,
                                           const std::optional<GpuProfile>& card) {
  std::vector<SnapshotIncident> incidents;
  for (const DeviceAnalysis& device : analysis.devices) {
    for (const SnapshotOom& oom : device.ooms) {
      SnapshotIncident found{.incident = incident_from(oom, device, card), .site = oom.site};
      found.diagnosis = diagnose(found.incident, {});
      found.advice = advice_on(found, analysis, device);
      found.incident.fatal = oom.is_fatal;
      if (!oom.is_fatal) {
        found.advice.insert(
            found.advice.begin(),
            fmt::format("A request of {} failed ({}), but the program went on: the error was "
                        "caught, or cuDNN took an engine with less workspace.",
                        format_size(oom.requested), name_of(found.diagnosis.cause)));
      }
      incidents.push_back(std::move(found));
    }
  }
  return incidents;
}

}  // namespace oomlab
