#include <algorithm>
#include <memory>
#include <unordered_map>

#include "harness/memory/trace.hpp"

namespace oomlab {
namespace {

bool same_place(const std::optional<Block>& left, const std::optional<Block>& right) {
  if (!left || !right) return !left && !right;
  return left->region == right->region && left->offset == right->offset &&
         left->size == right->size;
}

}  // namespace

Replay replay_trace(Trace trace, AllocatorKind kind) {
  TraceSettings settings = trace.settings;
  CountedMemory memory(settings.device_free_bytes != 0 ? settings.device_free_bytes : max_bytes);
  const Bytes limit = settings.limit_bytes != 0 ? settings.limit_bytes : max_bytes;
  // Without a limit there is no "whole limit" to take at once.
  settings.bfc.allow_growth |= settings.limit_bytes == 0;
  std::unique_ptr<Allocator> allocator;
  if (kind == AllocatorKind::bfc) {
    allocator = std::make_unique<BfcAllocator>(memory, limit, settings.bfc);
  } else {
    allocator = std::make_unique<PlainAllocator>(memory, limit);
  }

  Replay replay;
  std::unordered_map<std::string_view, const TraceEvent*> requests;
  for (TraceEvent& event : trace.events) {
    const std::optional<Block> stated = event.block;
    const bool is_stated = stated || event.kind == TraceEvent::Kind::oom;
    const auto earlier = requests.find(event.id);
    if (event.kind == TraceEvent::Kind::free) {
      if (earlier == requests.end()) {
        throw InputError("{}:{}: id {} is freed, but is not allocated", trace.path, event.line,
                         event.id);
      }
      event.bytes = earlier->second->bytes;
      event.block = earlier->second->block;
      if (event.block) allocator->release(*event.block);
      requests.erase(earlier);
    } else {
      if (earlier != requests.end() && earlier->second->block) {
        throw InputError("{}:{}: id {} is allocated again before it is freed", trace.path,
                         event.line, event.id);
      }
      event.block = event.bytes == 0 ? std::nullopt : allocator->allocate(event.bytes);
      const bool failed = !event.block && event.bytes != 0;
      event.kind = failed ? TraceEvent::Kind::oom : TraceEvent::Kind::alloc;
      replay.failures += failed ? 1 : 0;
      requests[event.id] = &event;
    }
    replay.compared += is_stated ? 1 : 0;
    if (is_stated && !same_place(stated, event.block)) replay.differences.push_back(event.line);
    replay.peak_bytes = std::max(replay.peak_bytes, allocator->in_use());
    replay.reserved_bytes = std::max(replay.reserved_bytes, allocator->reserved());
  }
  replay.trace = std::move(trace);
  return replay;
}

}  // namespace oomlab
