#include "harness/cases/overrides.hpp"

#include "harness/cases/layer_keys.hpp"
#include "harness/cases/layer_list.hpp"

namespace oomlab {
namespace {

void set_limit(Case& subject, std::optional<Bytes> limit) {
  subject.memory.limit = limit;
  std::erase_if(subject.assumed,
                [](const std::string& line) { return line.starts_with(assumed_limit); });
}

}  // namespace

void apply(const LayerOverrides& overrides, Case& subject) {
  if (overrides.input) subject.input = *overrides.input;
  if (overrides == LayerOverrides{.input = overrides.input}) return;
  if (subject.layers.size() > 1) {
    throw InputError("flags can change a layer only in a case of one layer; this one has {}",
                     subject.layers.size());
  }
  if (overrides.op && (subject.layers.empty() || subject.layers[0].kind != *overrides.op)) {
    subject.layers = {Layer{.kind = *overrides.op}};
    if (is_window_pool(*overrides.op))
      subject.layers[0].stride = overrides.kernel.value_or(Shape{});
  }
  if (subject.layers.empty()) throw InputError("give a log, a case file or --op");
  Layer& layer = subject.layers.front();
  const auto set = [&](std::string_view flag, auto& key, const auto& value) {
    if (!value) return;
    if (!takes_key(layer.kind, flag))
      throw InputError("--{} does not apply to the op {}", flag, name_of(layer.kind));
    key = *value;  // NOLINT(bugprone-optional-value-conversion): some keys are optional themselves
  };
  set("filters", layer.filters, overrides.filters);
  set("kernel", layer.kernel, overrides.kernel);
  set("stride", layer.stride, overrides.stride);
  set("dilation", layer.dilation, overrides.dilation);
  set("padding", layer.padding, overrides.padding);
  set("groups", layer.groups, overrides.groups);
  set("units", layer.units, overrides.units);
  set("bias", layer.bias, overrides.bias ? std::optional(true) : std::nullopt);
  if (overrides.perm) layer.to.reset();
  if (overrides.to) layer.perm.clear();
  set("perm", layer.perm, overrides.perm);
  set("to", layer.to, overrides.to);
}

void apply(const CaseOverrides& overrides, Case& subject) {
  if (overrides.framework && overrides.framework != subject.framework) {
    subject.framework = *overrides.framework;
    subject.compute_layout.reset();
  }
  if (overrides.mode) {
    subject.mode = *overrides.mode;
    subject.pass.reset();
  }
  subject.memory.alloc_conf = overrides.alloc_conf.value_or(subject.memory.alloc_conf);
  subject.amp = subject.amp || overrides.amp;
  subject.accumulate = overrides.accumulate.value_or(subject.accumulate);
  if (overrides.checkpoints) {
    subject.checkpoints = layers_named(*overrides.checkpoints, subject.layers);
  }
  subject.cudnn_benchmark = subject.cudnn_benchmark || overrides.cudnn_benchmark;
  subject.deterministic = subject.deterministic || overrides.deterministic;
  subject.allow_tf32 = subject.allow_tf32 && !overrides.no_tf32;
  subject.optimizer = overrides.optimizer.value_or(subject.optimizer);
  if (!overrides.limit && !overrides.held) return;
  MemoryConditions& memory = subject.memory;
  if (memory.heap) {
    memory.heap.reset();
    memory.allow_growth = false;
    if (subject.expect && subject.expect->evidence == Evidence::dump)
      subject.expect->evidence = Evidence::totals;
  }
  if (overrides.limit) set_limit(subject, overrides.limit);
  memory.held = overrides.held.value_or(memory.held);
  if (memory.limit && memory.held > *memory.limit) {
    throw InputError("{} is held, which is more than the limit of {}; --held is a part of --limit",
                     format_size(memory.held), format_size(*memory.limit));
  }
}

void forget_logged_memory(Case& subject) {
  subject.expect.reset();
  subject.memory = {};
  set_limit(subject, std::nullopt);
  subject.platform.reset();
  subject.compute_layout.reset();
}

}  // namespace oomlab
