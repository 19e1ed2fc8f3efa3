#pragma once

#include <set>

#include "repro/logs/incident_list.hpp"
#include "repro/logs/text/scanner.hpp"

namespace oomlab {

// What the readers write to.
struct Reading {
  IncidentList incidents;
  LogContext context;
  std::set<std::string> frameworks_named;  // in paths and exception names, anywhere in the log
  std::set<std::string> notes;
  bool awaits_node = false;  // TensorFlow names the node after the message, also after XLA's

  // Closes the open part and opens another.
  Incident& begin(std::string_view framework, const Match& match);
  // The open part, if this framework's reader opened it for this rank.
  Incident* open(std::string_view framework, const Match& match);
};

// The rules for one family of messages.
struct Reader {
  Rules rules;
  // In a long log only the surroundings of these are read, so each message needs one. Lines of a
  // healthy run should have none.
  std::vector<std::string_view> telltales;
};

Reader bfc_reader(Reading& reading);
Reader tensorflow_reader(Reading& reading);
Reader pytorch_reader(Reading& reading);
Reader xla_reader(Reading& reading);
Reader convolution_reader(Reading& reading);
Reader onnxruntime_reader(Reading& reading);
Reader cupy_reader(Reading& reading);
Reader paddle_reader(Reading& reading);
Reader mxnet_reader(Reading& reading);
Reader caffe_reader(Reading& reading);
Reader darknet_reader(Reading& reading);
Reader tensorrt_reader(Reading& reading);
Reader host_reader(Reading& reading);
Reader context_reader(Reading& reading);

// Completes an incident from what only the whole log shows.
void finish_tensorflow(Incident& incident);

// A rule for a message that says only that `framework` ran out of memory.
Rule bare_failure(Reading& reading, std::string_view framework, std::string_view pattern);

// Calls a member of a reader that keeps state between matches.
template <typename State>
auto calling(std::shared_ptr<State> state, void (State::*action)(const Match&)) {
  return [state = std::move(state), action](const Match& match) { (*state.*action)(match); };
}

}  // namespace oomlab
