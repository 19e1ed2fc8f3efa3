#include "harness/memory/trace_settings.hpp"

#include <algorithm>

#include "harness/memory/trace_text.hpp"

namespace oomlab {

BfcOptions TraceSettings::effective_bfc() const {
  BfcOptions options = bfc;
  options.allow_growth |= limit_bytes == 0;
  return options;
}

void read_trace_setting(const std::string& key, const std::string& value, TraceSettings& settings) {
  static const std::vector<std::string> keys = split(
      "allocator limit_bytes device_free_bytes device_total_bytes allow_growth garbage_collection "
      "alloc_conf max_split_size expandable_segments seed",
      ' ');
  if (std::ranges::find(keys, key) == keys.end()) {
    throw InputError("{}", unknown_name_message("setting", key, keys));
  }
  const auto number = [&] { return trace_number(key, value); };
  if (key == "limit_bytes") settings.limit_bytes = number();
  if (key == "device_free_bytes") settings.device_free_bytes = number();
  if (key == "device_total_bytes") settings.device_total_bytes = number();
  if (key == "allow_growth") settings.bfc.allow_growth = number() != 0;
  if (key == "garbage_collection") settings.bfc.garbage_collection = number() != 0;
  if (key == "allocator" && value == "plain") settings.allocator = AllocatorKind::plain;
  if (key == "alloc_conf" ||
      (key == "allocator" && (value == "caching" || value == "torch_cuda_native"))) {
    settings.allocator = AllocatorKind::caching;
  }
  AllocConf& conf = settings.alloc_conf;
  if (key == "alloc_conf") conf = parse_alloc_conf(value);
  // These two are spelt as in a snapshot's own settings.
  if (key == "expandable_segments") conf.expandable_segments = number() != 0;
  if (key == "max_split_size" && value != "-1") {
    conf.max_split_size =
        parse_alloc_conf(fmt::format("max_split_size_mb:{}", number() / 1_MiB)).max_split_size;
  }
}

std::string settings_comment(const TraceSettings& settings) {
  std::string line = "#";
  if (settings.allocator != AllocatorKind::bfc) line += " allocator=" + name_of(settings.allocator);
  line += fmt::format(" limit_bytes={}", settings.limit_bytes);
  if (settings.allocator == AllocatorKind::bfc) {
    line += fmt::format(" allow_growth={:d} garbage_collection={:d}", settings.bfc.allow_growth,
                        settings.bfc.garbage_collection);
  }
  line += fmt::format(" device_free_bytes={}", settings.device_free_bytes);
  if (settings.device_total_bytes != 0) {
    line += fmt::format(" device_total_bytes={}", settings.device_total_bytes);
  }
  if (settings.allocator == AllocatorKind::caching && settings.alloc_conf != AllocConf{}) {
    line += " alloc_conf=" + alloc_conf_text(settings.alloc_conf);
  }
  return line + '\n';
}

std::unique_ptr<Allocator> trace_allocator(const TraceSettings& settings, Memory& memory) {
  CachingOptions caching{.conf = settings.alloc_conf, .total_bytes = settings.card_bytes()};
  if (settings.limit_bytes != 0) caching.allowed = settings.limit_bytes;
  // PyTorch's limit is a memory fraction, which its pages may pass.
  const Bytes limit =
      settings.allocator == AllocatorKind::caching ? max_bytes : cap_or_none(settings.limit_bytes);
  return make_allocator(settings.allocator, memory, limit, settings.effective_bfc(), caching);
}

}  // namespace oomlab
