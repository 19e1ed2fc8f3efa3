#include "cli/output.hpp"
#include "cli/work.hpp"
#include "repro/rebuild/rebuild.hpp"

namespace oomlab {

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
    if (!flags->axes.batches.empty())
      print_note(
          "bisect finds the batch itself, so --batch is ignored; --max-batch caps the search");
    Work work(*flags, flags->logged_memory, command_line);
    if (!work.is_suite() &&
        work.points().front().subject.layers.front().kind == LayerKind::request) {
      throw NothingToRebuild(
          "the log's op is not one that oomlab runs, so it has no batch to vary; describe a layer "
          "with --op");
    }
    Json rows = work.rows([&](const Point& point, Runner& runner, Progress& /*progress*/) {
      return std::vector<Json>(1, bisect_row(point.subject, runner.info(),
                                             bisect(point.subject, runner, flags->options)));
    });
    name_best_layouts(rows);
    const bool any_fits =
        std::ranges::any_of(rows, [](const Json& row) { return row["max_batch"] != 0; });
    const bool any_broke = has_broken_row(rows);
    flags->output.write(rows_document("bisect", work.context, std::move(rows)));
    if (any_broke) return exit_device_failed;
    return any_fits ? exit_done : exit_negative;
  };
}

}  // namespace oomlab
