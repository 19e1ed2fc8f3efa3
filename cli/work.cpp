#include "cli/work.hpp"

#include "cli/output.hpp"
#include "harness/cases/case_file.hpp"
#include "io/files.hpp"
#include "repro/logs/read_log.hpp"
#include "repro/rebuild/rebuild.hpp"

namespace oomlab {
namespace {

struct Loaded {
  Case subject;
  std::string logged_card;
};

Loaded load_input(const CaseFlags& flags) {
  const std::string& input = flags.input;
  const std::string extension = lower(std::filesystem::path(input).extension().string());
  Case subject;
  if (input.empty()) {
    if (!flags.layer.op)
      throw InputError(
          "give a log, a case file or a built-in name, or describe a layer with --op; see --help");
    if (!flags.layer.input) throw InputError("--op needs --input, such as --input 16x176x176");
    subject.name = name_of(*flags.layer.op);
  } else if (extension == ".toml") {
    subject = parse_case(read_file(input, max_case_file_bytes), input);
  } else if (extension == ".onnx") {
    throw InputError("{}: this oomlab cannot read ONNX models; describe the layers in a case file",
                     input);
  } else if (std::optional<Case> builtin = builtin_case(input);
             builtin && !std::filesystem::is_regular_file(input)) {
    subject = *std::move(builtin);
  } else if (input == "-" || !extension.empty() || contains(input, "/") ||
             std::filesystem::exists(input)) {
    const Log log = read_log(input);
    return {rebuild(log, flags.layer), log.context.card};
  } else {
    throw InputError("no such file, and {}",
                     unknown_name_message("built-in case", input, builtin_case_names()));
  }
  apply(flags.layer, subject);
  return {subject, {}};
}

// Returns a note on what the memory conditions now are, if a user might expect otherwise.
std::string settle_memory(Case& subject, LoggedMemory policy, bool devices_are_named) {
  if (!subject.expect || policy == LoggedMemory::keep) return {};
  const bool is_logged = !subject.expect->window;
  if (policy == LoggedMemory::keep_unless_devices_named && is_logged && !devices_are_named) {
    return "This is under the log's memory conditions. With --device, the case has the whole "
           "device.";
  }
  forget_logged_memory(subject);
  if (policy == LoggedMemory::forget || !is_logged) return {};
  return "The log's memory conditions are left out; --logged-memory keeps them.";
}

}  // namespace

std::unique_ptr<Runner> Work::open(const std::string& device, const WorkerOptions& options) {
  std::unique_ptr<Runner> runner = open_runner(device, options);
  const DeviceInfo& info = context.devices.emplace_back(runner->info());
  if (!points.empty() && info.kind != DeviceKind::cpu &&
      points.front().memory.limit > info.total_bytes) {
    context.notes.push_back(
        fmt::format("The limit is more than {} has, so its {} are the real cap.", info.id,
                    format_size(info.total_bytes)));
  }
  return runner;
}

Work prepare_work(const CaseFlags& flags, LoggedMemory logged_memory,
                  const std::string& command_line) {
  auto [subject, logged_card] = load_input(flags);
  Work work{.devices = flags.device.devices, .context = {command_line}};
  const std::optional<Platform> logged_platform = subject.platform;
  const std::string note =
      settle_memory(subject, logged_memory, work.devices != std::vector<std::string>{"auto"});
  if (!note.empty() && !flags.settings.limit) work.context.notes.push_back(note);
  if (logged_memory != LoggedMemory::keep && !subject.assumed.empty()) {
    work.context.notes.push_back(fmt::format(
        "The case is {}, in part assumed; `oomlab repro` lists what.", describe_layers(subject)));
  }
  apply(flags.settings, subject);
  work.points = expand(subject, flags.axes);
  for (std::string& device : work.devices) {
    if (device != "auto") continue;
    Case sizing = work.points.front();
    sizing.platform = logged_platform;
    const DeviceChoice choice = choose_device(sizing, logged_card);
    device = choice.device;
    if (!choice.why.empty()) print_note(choice.why);
  }
  return work;
}

void add_logged_memory_flag(CLI::App& command, LoggedMemory& policy) {
  command.add_flag_callback(
      "--logged-memory", [&policy] { policy = LoggedMemory::keep; },
      "Keep a log's limit and heap on the named devices");
}

}  // namespace oomlab
