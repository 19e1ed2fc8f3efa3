#include "jobs/devices.hpp"

#include <algorithm>
#include <filesystem>

#include "core/lists.hpp"
#include "harness/memory/trace_replay.hpp"

namespace oomlab {
namespace {

// Log readers drop spaces, and drivers differ on the maker's name.
std::string card_key(std::string_view name) {
  std::string key = lower(name);
  std::erase(key, ' ');
  return key.starts_with("nvidia") ? key.substr(6) : key;
}

DeviceChoice choose_model(const Case& subject, std::string_view logged_card) {
  const std::vector<GpuProfile>& models = gpu_catalogue();
  for (const GpuProfile& model : models) {
    if (card_key(model.name) == card_key(logged_card))
      return {model.id, "the card that the log points to"};
  }
  const DeviceInfo gpu{.kind = DeviceKind::planned};
  const Bytes limit = subject.memory.limit.value_or(0);
  const Bytes peak = outline_of(subject, gpu).peak_bytes;
  // A bare request's control is more memory, so the card needs room for that too.
  const bool is_request = subject.layers.front().kind == LayerKind::request;
  const Bytes need = is_request ? checked_add(limit, peak) : std::max(limit, peak);
  const GpuProfile usual = find_gpu("t4");
  if (usual.usable_bytes() >= need) return {usual.id, "a common card with room for this case"};
  for (const GpuProfile& model : models) {
    if (model.usable_bytes() >= need && model.compute_capability >= usual.compute_capability) {
      return {model.id, "the smallest model with room for this case"};
    }
  }
  return {models.back().id, "the largest model"};
}

GpuProfile model_for(const std::string& device, const WorkerOptions& options) {
  GpuProfile profile = with_reserve(find_gpu(device), options.live.reserve);
  if (profile.usable_bytes() == 0)
    throw InputError("the reserve of {} leaves nothing of {}", format_size(profile.reserve_bytes),
                     profile.id);
  return profile;
}

}  // namespace

std::optional<int> cuda_index(std::string_view device) {
  if (device == "cuda") return 0;
  if (!device.starts_with("cuda:")) return std::nullopt;
  const std::optional<std::int64_t> index = to_integer(device.substr(5));
  if (!index || *index < 0 || *index > 4096)
    throw InputError("'{}' is no device; the first card is cuda:0", device);
  return static_cast<int>(*index);
}

bool is_planned(std::string_view device) { return device != "cpu" && !cuda_index(device); }

std::vector<std::string> device_names() {
  std::vector<std::string> names{"auto", "cpu", "cuda:0", "all"};
  for (const GpuProfile& model : gpu_catalogue()) names.push_back(model.id);
  return names;
}

std::vector<std::string> parse_device_list(std::string_view list) {
  const std::vector<std::string> names = device_names();
  std::vector<std::string> devices;
  for (const std::string& typed : split(list, ',')) {
    const bool is_file =
        typed.ends_with(".toml") || contains(typed, "/") || std::filesystem::is_regular_file(typed);
    const std::string name = lower(typed);
    if (name == "all") {
      for (const GpuProfile& model : gpu_catalogue()) add_once(devices, model.id);
    } else if (cuda_index(name) || std::ranges::find(names, name) != names.end()) {
      add_once(devices, name);
    } else if (is_file) {
      find_gpu(typed);
      add_once(devices, typed);
    } else {
      throw InputError(
          "{} `oomlab devices` lists the models; for another card, take one of its architecture "
          "and give --limit.",
          unknown_name_message("device", typed, names));
    }
  }
  return devices;
}

DeviceChoice choose_device(const Case& subject, std::string_view logged_card) {
  if (subject.platform == Platform::cpu)
    return {"cpu", "the failure was in host memory, so this runs on the CPU."};
  std::vector<LocalGpu> gpus;
  try {
    gpus = cuda_module().local_gpus();
  } catch (const DeviceError& error) {
    return {"cpu", fmt::format("running on the CPU, since {}", error.what())};
  }
  if (!gpus.empty()) {
    const auto idle = std::ranges::find_if(gpus, [](const LocalGpu& gpu) {
      return std::ranges::none_of(gpu.processes, &GpuProcess::computes);
    });
    return {fmt::format("cuda:{}", idle == gpus.end() ? 0 : idle->index), {}};
  }
  const DeviceChoice model = choose_model(subject, logged_card);
  return {model.device,
          fmt::format("no GPU here, so this is planned for {}, {}. --device chooses another.",
                      model.device, model.why)};
}

GpuProfile with_reserve(GpuProfile model, std::optional<Bytes> reserve) {
  model.reserve_bytes = reserve.value_or(model.reserve_bytes);
  return model;
}

std::unique_ptr<Runner> open_runner(const std::string& device, const WorkerOptions& options) {
  if (!is_planned(device)) return start_worker(device, options);
  return std::make_unique<LocalRunner>(cuda_module().open_planned(model_for(device, options)));
}

DeviceReplay replay_on(const std::string& device, Trace trace, bool lists_segments,
                       const WorkerOptions& options) {
  if (!is_planned(device)) {
    return replay_in_worker(std::move(trace), lists_segments, device, options);
  }
  std::optional<DeviceInfo> info;
  if (device != "auto") {
    const GpuProfile model = model_for(device, options);
    info = DeviceInfo{.id = model.id, .name = model.name};
    fit_to_device(trace, model.usable_bytes(), model.total_bytes);
  }
  return {replay_trace(std::move(trace), {.lists_segments = lists_segments}), info};
}

}  // namespace oomlab
