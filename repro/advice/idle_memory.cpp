#include "repro/advice/idle_memory.hpp"

#include <algorithm>

namespace oomlab {
namespace {

// `named` is the setting that the message names, which dates the version.
std::string setting_to_try(const std::string& named) {
  if (named.empty())
    return "A newer PyTorch, with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True,";
  return named.starts_with("PYTORCH") ? named : "PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128";
}

// Only where the request needed the idle bytes, and they would have covered it.
void mend_the_cache(const Situation& facts, AdviceList& advice) {
  const Incident& incident = facts.incident;
  if (!incident.requested || facts.cause == Cause::oversized_tensor ||
      facts.cause == Cause::unknown)
    return;
  Bytes idle = incident.cached->high + incident.device_free.value_or(Figure{}).high;
  if (incident.limit && incident.in_use)
    idle = std::min(idle, saturating_subtract(incident.limit->high, incident.in_use->low));
  if (idle < incident.requested->low || incident.cached->value == 0) return;
  advice.say(
      "{} is reserved but unused. {} may make that usable. To check, call "
      "`torch.cuda.memory._record_memory_history()` at the start and "
      "`torch.cuda.memory._dump_snapshot('oom.pickle')` on the error, then run `oomlab replay "
      "oom.pickle --what-if`.",
      format_size(incident.cached->value), setting_to_try(incident.allocator_setting));
}

void mend_tensorflows_heap(const Situation& facts, AdviceList& advice) {
  const Incident& incident = facts.incident;
  const Heap* heap = incident.heap.get();
  const bool is_old = facts.context.is_old_tensorflow();
  if (heap != nullptr && heap->regions.size() > 1 && !incident.on_host()) {
    advice.say(
        "The pool grew in {} regions, which never merge. Turn growth off ({}) for one region.",
        heap->regions.size(),
        is_old ? "`config.gpu_options.allow_growth = False`" : "TF_FORCE_GPU_ALLOW_GROWTH=false");
  }
  if (heap != nullptr && is_old &&
      heap->idle_region_bytes() + incident.limit->value - heap->pool_bytes() >= facts.request) {
    advice.say(
        "TensorFlow 2 would have released the {} in wholly free regions, which covers this "
        "request.",
        format_size(heap->idle_region_bytes()));
  }
  if (!is_old && !incident.on_host())
    advice.say("TF_GPU_ALLOCATOR=cuda_malloc_async avoids most fragmentation.");
}

}  // namespace

void mend_the_heap(const Situation& facts, AdviceList& advice) {
  if (facts.incident.cached) mend_the_cache(facts, advice);
  if (facts.cause != Cause::fragmentation) return;
  if (facts.is("jax"))
    advice.say("XLA_PYTHON_CLIENT_ALLOCATOR=platform frees memory for real, at a cost in speed.");
  if (facts.is("cupy"))
    advice.say("Give cached blocks back with `cupy.get_default_memory_pool().free_all_blocks()`.");
  if (facts.is("tensorflow")) mend_tensorflows_heap(facts, advice);
}

}  // namespace oomlab
