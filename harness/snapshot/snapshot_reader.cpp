#include <algorithm>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "harness/snapshot/stack_reader.hpp"

namespace oomlab {
namespace {

class SnapshotReader {
 public:
  SnapshotReader(std::string_view bytes, Snapshot& snapshot)
      : records_(bytes), snapshot_(snapshot), stacks_(records_, snapshot) {}

  void read() {
    const Value root = records_.root();
    // torch.cuda.memory_snapshot() gives the segments alone.
    const Value segments =
        records_.kind(root) == Pickle::Kind::list ? root : records_.find(root, "segments");
    if (segments == Pickle::none)
      throw InputError("a pickle, but not a memory snapshot: it has no 'segments'");
    records_.for_each(segments, "'segments'", [&](Value segment) { read_segment(segment); });
    int device = 0;
    records_.for_each(records_.find(root, "device_traces"), "'device_traces'",
                      [&](Value trace) { read_trace(trace, device++); });
    read_settings(records_.find(root, "allocator_settings"));
  }

 private:
  using Value = Pickle::Value;
  using Action = SnapshotEntry::Action;

  DeviceSnapshot& device_numbered(std::int64_t number) {
    constexpr std::int64_t most_devices = 128;
    if (number < 0 || number >= most_devices)
      throw InputError("device {} is past the limit of {} devices", number, most_devices);
    return snapshot_.devices[static_cast<int>(number)];
  }

  Bytes counted(Bytes size) {
    total_ = checked_add(total_, size);
    return size;
  }

  Lane lane_of(Value record, std::string_view pool_key) {
    std::array<std::int64_t, 3> key{records_.integer(records_.find(record, "stream")).value_or(0)};
    if (const Value pool = records_.find(record, pool_key); records_.size(pool) == 2) {
      key[1] = records_.integer(records_.item(pool, 0)).value_or(0);
      key[2] = records_.integer(records_.item(pool, 1)).value_or(0);
    }
    snapshot_.has_private_pools |= key[1] != 0 || key[2] != 0;
    return lanes_.try_emplace(key, lanes_.size()).first->second;
  }

  void read_segment(Value value) {
    records_.record(value, "a segment");
    DeviceSnapshot& device =
        device_numbered(records_.integer(records_.find(value, "device")).value_or(0));
    const SnapshotSegment segment{
        records_.bytes_at(value, "address"), counted(records_.bytes_at(value, "total_size")),
        lane_of(value, "segment_pool_id"),
        records_.text(records_.find(value, "segment_type")) == "small",
        records_.integer(records_.find(value, "is_expandable")).value_or(0) != 0};
    device.segments.push_back(segment);
    is_expandable_ |= segment.is_expandable;
    // Old files give a block no address, and keep its request and frames in a `history`.
    Bytes address = segment.address;
    records_.for_each(records_.find(value, "blocks"), "'blocks'", [&](Value block) {
      const Bytes size = counted(records_.bytes_at(records_.record(block, "a block"), "size"));
      address = records_.bytes_at(block, "address", address);
      if (address < segment.address || address + size > segment.address + segment.size)
        throw InputError("the block at {:#x} lies outside its segment", address);
      if (size != 0 && records_.text(records_.find(block, "state")).starts_with("active")) {
        const Value history = records_.find(block, "history");
        const bool is_old = records_.size(history) != 0;
        const Value origin =
            is_old ? records_.record(records_.item(history, 0), "a history") : block;
        const Bytes requested =
            records_.bytes_at(origin, is_old ? "real_size" : "requested_size", size);
        device.blocks.push_back({address, size, requested == 0 ? size : std::min(requested, size),
                                 stacks_.stack_of(origin)});
      }
      address += size;
    });
  }

  static Action action_named(std::string_view name) {
    if (name == "alloc") return Action::alloc;
    if (name == "free_completed" || name == "free") return Action::free;
    if (name == "segment_alloc" || name == "segment_map") return Action::reserve;
    if (name == "segment_free" || name == "segment_unmap") return Action::release;
    return name == "oom" ? Action::oom : Action::other;
  }

  void read_trace(Value trace, int device) {
    if (records_.size(trace) == 0) return;
    std::vector<SnapshotEntry>& entries = device_numbered(device).entries;
    entries.reserve(records_.size(trace));
    records_.for_each(trace, "a trace", [&](Value value) {
      const std::string_view name =
          records_.text(records_.find(records_.record(value, "a trace entry"), "action"));
      SnapshotEntry& entry = entries.emplace_back(
          SnapshotEntry{action_named(name), name == "segment_map" || name == "segment_unmap"});
      if (entry.action == Action::other) return;
      is_expandable_ |= entry.is_mapping;
      entry.size = counted(records_.bytes_at(value, "size"));
      entry.address = entry.action == Action::oom ? records_.bytes_at(value, "device_free", 0)
                                                  : records_.bytes_at(value, "addr");
      if (entry.size == 0) entry.action = Action::other;
      if (entry.action == Action::free) return;
      entry.lane = lane_of(value, "pool_id");
      entry.stack = stacks_.stack_of(value);
    });
  }

  // A dict from MiB, as text, to the divisions of requests from that size up.
  std::string read_divisions(Value classes) {
    std::vector<std::string> parts;
    bool is_used = false;
    for (int power = 0; power < 16; ++power) {
      const std::string size = std::to_string(1 << power);
      const std::int64_t divisions = records_.integer(records_.find(classes, size)).value_or(0);
      is_used |= divisions > 1;
      snapshot_.settings.divisions[power] = std::clamp<std::int64_t>(divisions, 1, 1 << 20);
      parts.push_back(fmt::format("{}:{}", size, std::max<std::int64_t>(divisions, 1)));
    }
    return is_used ? fmt::format("[{}]", fmt::join(parts, ",")) : "";
  }

  // The text is only the last that the program set, so the values beside it complete it.
  void read_settings(Value settings) {
    std::string& conf = snapshot_.settings.alloc_conf;
    for (const char* key : {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"}) {
      if (conf.empty()) conf = trim(records_.text(records_.find(settings, key)).substr(0, 4_KiB));
    }
    const auto complete = [&](std::string_view option, const std::string& value) {
      if (!value.empty() && !contains(conf, option))
        conf += fmt::format("{}{}:{}", conf.empty() ? "" : ",", option, value);
    };
    const auto number = [&](std::string_view key) {
      return records_.number(records_.find(settings, key)).value_or(0);
    };
    if (const double bytes = number("max_split_size"); bytes > 0 && bytes < 0x1p50) {
      snapshot_.settings.max_split_bytes = static_cast<Bytes>(bytes);
      complete("max_split_size_mb", std::to_string(snapshot_.settings.max_split_bytes / 1_MiB));
    }
    if (const double share = number("garbage_collection_threshold"); share > 0) {
      snapshot_.settings.collects_garbage = true;
      complete("garbage_collection_threshold", fmt::format("{}", share));
    }
    if (is_expandable_ || number("expandable_segments") != 0)
      complete("expandable_segments", "True");
    complete("roundup_power2_divisions",
             read_divisions(records_.find(settings, "roundup_power2_divisions")));
  }

  Records records_;
  Snapshot& snapshot_;
  StackReader stacks_;
  std::map<std::array<std::int64_t, 3>, Lane> lanes_{{{0, 0, 0}, 0}};
  bool is_expandable_ = false;
  Bytes total_ = 0;  // of every size read, so that no later sum can overflow
};

}  // namespace

Snapshot parse_snapshot(std::string_view bytes, const std::string& path) {
  Snapshot snapshot{path};
  try {
    SnapshotReader(bytes, snapshot).read();
  } catch (const InputError& error) {
    throw InputError("{}: {}", path, error.what());
  }
  return snapshot;
}

}  // namespace oomlab
