#include "cli/work.hpp"

#include <atomic>
#include <future>
#include <map>
#include <numeric>

#include "jobs/parallel.hpp"

namespace oomlab {
namespace {

struct DeviceShare {
  std::string device;
  std::vector<std::size_t> indices;
  DeviceInfo info;
};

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

// What is valid, but seldom meant.
std::vector<std::string> likely_slips(const Case& subject) {
  std::vector<std::string> slips;
  const Shape& input = subject.input;
  if (is_network(subject) && input.size() == 3 && input[0] == input[1] && input[0] >= 16 &&
      input[2] <= 4) {
    slips.push_back(fmt::format(
        "the input is read as {} channels of {}x{}; channels come first in either layout", input[0],
        input[1], input[2]));
  }
  if (!is_network(subject) && subject.layers.size() > 1 && subject.mode == Mode::infer) {
    slips.push_back(fmt::format(
        "{} is a chain of the four basic ops, so it does not train as a network does; end it with "
        "a cross_entropy layer for that",
        subject.name));
  }
  return slips;
}

}  // namespace

void add_logged_memory_flag(CLI::App& command, LoggedMemory& policy) {
  command.add_flag_callback(
      "--logged-memory", [&policy] { policy = LoggedMemory::keep; },
      "Keep a log's limit and heap on the named devices");
}

bool has_broken_row(const Json& rows) {
  return std::ranges::any_of(rows, [](const Json& row) {
    return row["status"] == "error" || row["status"] == "wrong_result";
  });
}

Work::Work(const CaseFlags& flags, const Input& input, const WorkOptions& options,
           const std::string& command_line)
    : context{command_line}, flags_(flags), options_(options), is_suite_(!input.suite.is_one_case) {
  Axes axes = with_defaults(flags.axes, input.suite.axes);
  if (flags.settings.mode) axes.passes = flags.axes.passes;
  if (options.finds_batch) axes.batches.clear();
  for (const Case& subject : input.suite.cases) add_points(subject, axes, input.logged_card);
  std::vector<std::string> order;
  for (const Point& point : points_) add_once(order, point.device);
  std::ranges::stable_sort(
      points_, {}, [&](const Point& point) { return std::ranges::find(order, point.device); });
}

void Work::add_note(const std::string& note) {
  if (!note.empty()) add_once(context.notes, note);
}

void Work::warn(const std::string& warning) {
  if (add_once(context.notes, warning)) print_note(warning);
}

void Work::add_points(Case subject, const Axes& axes, const std::string& logged_card) {
  const LoggedMemory logged_memory = options_.logged_memory;
  const std::vector<std::string>& devices = flags_.device.devices;
  const std::optional<Platform> logged_platform = subject.platform;
  const std::string note =
      settle_memory(subject, logged_memory, devices != std::vector<std::string>{"auto"});
  if (!flags_.settings.limit) add_note(note);
  if (logged_memory != LoggedMemory::keep && !subject.assumed.empty()) {
    add_note(fmt::format("{} is {}, in part assumed; `oomlab repro` lists what.", subject.name,
                         describe_layers(subject)));
  }
  apply(flags_.settings, subject);
  for (const std::string& doubt : likely_slips(subject)) warn(doubt);
  for (const std::string& warning : subject.warnings)
    warn(is_suite_ ? fmt::format("{}: {}", subject.name, warning) : warning);
  const std::vector<Case> expanded = expand(subject, axes);
  if (points_.size() + expanded.size() * devices.size() > max_points) {
    throw InputError("the cases, axes and devices make more than {} points",
                     format_count(max_points));
  }
  for (std::string device : devices) {
    if (device == "auto") {
      Case sizing = expanded.front();
      sizing.platform = logged_platform;
      const DeviceChoice choice = choose_device(sizing, logged_card);
      device = choice.device;
      if (!choice.why.empty() && add_once(said_, choice.why)) print_note(choice.why);
    }
    for (const Case& point : expanded) points_.push_back({device, point});
  }
}

void Work::keep_every(std::size_t step, std::size_t first) {
  std::vector<Point> kept;
  for (std::size_t index = first; index < points_.size(); index += step)
    kept.push_back(std::move(points_[index]));
  points_ = std::move(kept);
}

void Work::note_device(const DeviceInfo& info, const Point& first) {
  context.devices.push_back(info);
  if (info.kind != DeviceKind::cpu && first.subject.memory.limit > info.total_bytes) {
    add_note(fmt::format("The limit is more than {} has, so its {} are the real cap.", info.id,
                         format_size(info.total_bytes)));
  }
}

void Work::visit(const std::vector<std::size_t>& indices, const Visit& job) {
  Progress progress(indices.size());
  const auto work_on = [&](std::size_t index, Runner& runner) {
    const Point& point = points_[index];
    progress.show(fmt::format("{} on {}, {} {}", point.subject.name, point.device,
                              name_of(point.subject.layout), name_of(point.subject.dtype)));
    job(index, runner, progress);
    progress.advance();
  };
  std::vector<DeviceShare> shares;
  for (const std::size_t index : indices) {
    const std::string& device = points_[index].device;
    if (shares.empty() || shares.back().device != device) shares.push_back({device});
    shares.back().indices.push_back(index);
  }
  std::atomic<bool> has_failed = false;
  const auto run_in_turn = [&](const std::vector<DeviceShare*>& queue) {
    try {
      for (DeviceShare* share : queue) {
        const std::unique_ptr<Runner> runner = open_runner(share->device, flags_.device.worker);
        share->info = runner->info();
        for (const std::size_t index : share->indices) {
          if (!has_failed && !is_planned(share->device)) work_on(index, *runner);
        }
      }
    } catch (...) {
      has_failed = true;
      throw;
    }
  };
  // "cuda" and "cuda:0" are one card.
  std::map<int, std::vector<DeviceShare*>> by_card;
  std::vector<DeviceShare*> on_host;
  std::vector<std::size_t> planned;
  for (DeviceShare& share : shares) {
    const std::optional<int> card = cuda_index(share.device);
    (card ? by_card[*card] : on_host).push_back(&share);
    if (is_planned(share.device))
      planned.insert(planned.end(), share.indices.begin(), share.indices.end());
  }
  std::vector<std::future<void>> cards;
  cards.reserve(by_card.size());
  for (const auto& [card, queue] : by_card)
    cards.push_back(std::async(std::launch::async, run_in_turn, queue));
  for (std::future<void>& card : cards) card.get();
  run_in_turn(on_host);
  for (const DeviceShare& share : shares) note_device(share.info, points_[share.indices.front()]);
  run_in_parallel(planned.size(), [&](std::size_t turn) {
    work_on(planned[turn], *open_runner(points_[planned[turn]].device, flags_.device.worker));
  });
}

Json Work::rows(const MakeRows& make_rows) {
  std::vector<std::vector<Json>> made(points_.size());
  std::vector<std::size_t> all(points_.size());
  std::iota(all.begin(), all.end(), 0);
  visit(all, [&](std::size_t index, Runner& runner, Progress& progress) {
    made[index] = make_rows(points_[index], runner, progress);
    for (Json& row : made[index]) {
      if (!row.contains("command")) row["command"] = rerun_command(points_[index]);
    }
  });
  Json rows = Json::array();
  for (std::vector<Json>& of_point : made) std::ranges::move(of_point, std::back_inserter(rows));
  return rows;
}

WaysToFit Work::ways_to_fit(const Case& failing, Runner& runner) const {
  return find_ways_to_fit(failing, runner, [&](const std::string& model) {
    return open_runner(model, flags_.device.worker);
  });
}

Ceilings Work::ceilings(const Point& point, Runner& runner) {
  if (is_planned(point.device) || flags_.depth != Depth::measure) return {};
  const DType dtype = point.subject.dtype;
  if (const std::optional<Ceilings> known = known_ceilings(runner.info().id, dtype)) return *known;
  const Ceilings measured = runner.ceilings(dtype);
  const std::scoped_lock lock(ceilings_mutex_);
  return context.ceilings[runner.info().id][dtype] = measured;
}

std::optional<Ceilings> Work::known_ceilings(const std::string& id, DType dtype) {
  const std::scoped_lock lock(ceilings_mutex_);
  const auto device = context.ceilings.find(id);
  if (device == context.ceilings.end() || !device->second.contains(dtype)) return std::nullopt;
  return device->second.at(dtype);
}

std::string Work::rerun_command(const Point& point) const {
  const CLI::App& app = *flags_.app;
  const Case& subject = point.subject;
  std::string command = "oomlab " + app.get_name();
  const auto add = [&](std::string_view flag, const std::string& value) {
    command += fmt::format(" {} {}", flag, shell_quote(value));
  };
  if (!flags_.input.empty()) command += " " + shell_quote(flags_.input);
  if (is_suite_) add("--case", subject.name);
  for (const CLI::Option* option : app.get_options()) {
    const std::string flag = option->get_name();
    const bool varies = option->get_group().starts_with("Axes") ||
                        option->get_group() == "Output" || flag == "--device" || flag == "--case" ||
                        flag == "--logged-memory" || flag == "--save-case";
    if (option->count() == 0 || option->get_positional() || varies) continue;
    option->get_expected_max() == 0 ? void(command += " " + flag)
                                    : add(flag, option->results().front());
  }
  add("--device", point.device);
  if (subject.expect && app.get_option_no_throw("--logged-memory") != nullptr)
    command += " --logged-memory";
  if (!options_.finds_batch) {
    add("--batch", std::to_string(subject.batch));
  } else if (!flags_.axes.batches.empty()) {
    add("--batch", std::to_string(flags_.axes.batches.front()));
  }
  add("--layout", name_of(subject.layout));
  add("--dtype", name_of(subject.dtype));
  if (subject.pass) add("--pass", name_of(*subject.pass));
  if (subject.engine) add("--engine", subject.engine->text());
  if (subject.workspace_limit) add("--workspace-limit", std::to_string(*subject.workspace_limit));
  return command;
}

}  // namespace oomlab
