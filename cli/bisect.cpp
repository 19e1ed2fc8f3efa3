#include "cli/output.hpp"
#include "cli/work.hpp"
#include "jobs/parallel.hpp"
#include "repro/rebuild/rebuild.hpp"

namespace oomlab {
namespace {

Json bisect_rows(Work& work, const WorkerOptions& worker, const BisectOptions& options) {
  const std::size_t points = work.points.size();
  std::vector<Json> rows(work.devices.size() * points);
  Progress progress(rows.size());
  const auto fill_row = [&](std::size_t row, Runner& runner) {
    const Case& point = work.points[row % points];
    progress.show(fmt::format("{} on {}, {}", point.name, runner.info().id, name_of(point.layout)));
    rows[row] = bisect_row(point, runner.info(), bisect(point, runner, options));
    progress.advance();
  };
  // Plans are independent and run side by side. A real device is one at a time.
  std::vector<std::size_t> planned_rows;
  for (std::size_t device = 0; device < work.devices.size(); ++device) {
    const std::unique_ptr<Runner> runner = work.open(work.devices[device], worker);
    for (std::size_t row = device * points; row < (device + 1) * points; ++row) {
      is_planned(work.devices[device]) ? planned_rows.push_back(row) : fill_row(row, *runner);
    }
  }
  run_in_parallel(planned_rows.size(), [&](std::size_t index) {
    const std::size_t row = planned_rows[index];
    fill_row(row, *open_runner(work.devices[row / points], worker));
  });
  return rows;
}

}  // namespace

Action define_bisect(CLI::App& command) {
  struct Flags : CaseFlags {
    BisectOptions options;
    LoggedMemory logged_memory = LoggedMemory::keep_unless_devices_named;
    Output output;
  };
  const auto flags = std::make_shared<Flags>();
  add_parsed(command, "--max-batch", "N", flags->options.max_batch, parse_count,
             "Stop here (default 65536)");
  command.add_flag_callback(
      "--exhaustive", [&options = flags->options] { options.budget = max_dimension; },
      "Try every batch, also past 4096 candidates");
  flags->add_to(command);
  add_logged_memory_flag(command, flags->logged_memory);
  flags->output.add_flags(command);
  command.footer(R"(Examples:
  oomlab bisect train.log --device all --layout nchw,nhwc
  oomlab bisect conv.toml --device cuda:0 --mode train --dtype f32,f16
  oomlab bisect --op conv2d --input 512x14x14 --filters 512 --kernel 3 \
      --padding 1 --device rtx4090 --limit 64MiB)");
  return [flags](const std::string& command_line) {
    if (!flags->axes.batches.empty()) {
      print_note(
          "bisect finds the batch itself, so --batch is ignored; --max-batch caps the search");
      flags->axes.batches.clear();
    }
    Work work = prepare_work(*flags, flags->logged_memory, command_line);
    if (work.points.front().layers.front().kind == LayerKind::request) {
      throw NothingToRebuild(
          "the log's op is not one that oomlab runs, so it has no batch to vary; describe a layer "
          "with --op");
    }
    Json rows = bisect_rows(work, flags->device.worker, flags->options);
    name_best_layouts(rows);
    const bool any_fits =
        std::ranges::any_of(rows, [](const Json& row) { return row["max_batch"] != 0; });
    flags->output.write(rows_document("bisect", work.context, std::move(rows)));
    return any_fits ? exit_done : exit_negative;
  };
}

}  // namespace oomlab
