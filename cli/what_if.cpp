#include "cli/what_if.hpp"

#include "jobs/devices.hpp"
#include "report/documents/what_if.hpp"

namespace oomlab {

ExitStatus answer_what_if(const Trace& trace, std::optional<Bytes> limit, const DeviceFlags& flags,
                          const Json& snapshot, const Output& output) {
  std::vector<GpuProfile> cards;
  for (const std::string& device : flags.devices) {
    if (device == "auto") continue;
    if (!is_planned(device)) {
      throw InputError(
          "--what-if only counts memory, so --device takes GPU models or all, not {}; for another "
          "card give --limit",
          device);
    }
    cards.push_back(with_reserve(find_gpu(device), flags.worker.live.reserve));
  }
  if (limit == 0) throw InputError("--limit must be more than 0");
  const WhatIf result = what_if(trace, limit, cards);
  output.write(what_if_document(result, snapshot));
  const bool fits = cards.empty() ? !result.target || result.target->setting
                                  : std::ranges::any_of(result.cards, [](const CardFit& card) {
                                      return card.fit.setting.has_value();
                                    });
  return fits ? exit_done : exit_negative;
}

}  // namespace oomlab
