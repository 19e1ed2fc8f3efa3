#include "repro/reproduce.hpp"

namespace oomlab {
namespace {

// A constructed limit is our own choice, so it may move within its window to suit a small card.
void suit_device(Case& subject, const DeviceInfo& device) {
  if (!subject.expect || !subject.expect->window || device.kind == DeviceKind::cpu) return;
  const MemoryWindow& window = *subject.expect->window;
  const Bytes limit = subject.memory.limit.value_or(0);
  if (limit > device.usable_bytes && limit <= window.to && window.from <= device.usable_bytes) {
    subject.memory.limit = device.usable_bytes;
  }
}

std::string why_not(const Case& subject, const Trial& trial, const DeviceInfo& device) {
  if (trial.fits()) {
    return fmt::format("with these settings everything fits: the peak is {} of {}",
                       format_size(trial.peak_bytes), format_size(trial.limit_bytes));
  }
  if (!trial.failed) return trial.reason;
  if (!subject.expect) return {};
  const Request& request = trial.failed->request;
  if (request.shape == subject.expect->shape && request.bytes == subject.expect->bytes &&
      request.tensor == subject.expect->tensor) {
    return {};
  }
  if (trial.failed->refused_by != Refuser::limit) {
    return fmt::format("{} has {} usable, too little for the log's conditions: {}", device.id,
                       format_size(device.usable_bytes), trial.reason);
  }
  if (subject.expect->shape.empty()) {
    return fmt::format("the log's request is of {}, but another failed first: {}",
                       format_size(subject.expect->bytes), trial.reason);
  }
  return fmt::format("the log's tensor is {} {}, but another failed first: {}",
                     subject.expect->tensor, format_shape(subject.expect->shape), trial.reason);
}

}  // namespace

Reproduction reproduce(Case subject, Runner& runner) {
  const DeviceInfo& device = runner.info();
  suit_device(subject, device);
  Reproduction result{.subject = subject,
                      .trial = runner.trial(subject, Depth::run),
                      .needed_bytes = outline_of(subject, device).tensor_bytes};

  result.reason = why_not(subject, result.trial, device);
  result.reproduced = result.reason.empty();
  if (result.reproduced) result.fix = find_fix(subject, runner);
  if (depends_on_batch(subject) && subject.batch < max_dimension) {
    ++subject.batch;
    result.sample_bytes = outline_of(subject, device).tensor_bytes - result.needed_bytes;
  }
  return result;
}

}  // namespace oomlab
