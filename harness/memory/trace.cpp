#include "harness/memory/trace.hpp"

namespace oomlab {

void restate_settings(Trace& trace) { trace.comment = settings_comment(trace.settings); }

void fit_to_device(Trace& trace, Bytes usable_bytes, Bytes total_bytes) {
  trace.settings.device_free_bytes = usable_bytes;
  trace.settings.device_total_bytes = total_bytes;
  restate_settings(trace);
}

}  // namespace oomlab
