#include "cli/output.hpp"
#include "cli/work.hpp"

namespace oomlab {

Action define_sweep(CLI::App& command) {
  struct Flags : CaseFlags {
    LoggedMemory logged_memory = LoggedMemory::keep_unless_devices_named;
    Output output;
  };
  const auto flags = std::make_shared<Flags>();
  flags->add_to(command);
  add_logged_memory_flag(command, flags->logged_memory);
  flags->add_timing_to(command);
  flags->output.add_flags(command);
  command.footer(R"(Examples:
  oomlab sweep keras-conv2d --batch 1:256:x2 --device t4,a100-40gb
  oomlab sweep --op dense --input 4096 --units 1000 --batch 8,64 --device cpu
  oomlab sweep conv.toml --layout nchw,nhwc --mode train -o sweep.json)");
  return [flags](const std::string& command_line) {
    Work work(*flags, flags->logged_memory, command_line);
    Json rows = work.rows([&](const Point& point, Runner& runner, Progress& /*progress*/) {
      const Trial trial = runner.trial(point.subject, flags->depth);
      return std::vector<Json>(1,
                               sweep_row(point.subject, runner.info(), trial,
                                         trial.timing ? work.ceilings(point, runner) : Ceilings{}));
    });
    const bool any_broke = has_broken_row(rows);
    flags->output.write(rows_document("sweep", work.context, std::move(rows)));
    return any_broke ? exit_device_failed : exit_done;
  };
}

}  // namespace oomlab
