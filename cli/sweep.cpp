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
  flags->output.add_flags(command);
  command.footer(R"(Examples:
  oomlab sweep keras-conv2d --batch 1:256:x2 --device t4,a100-40gb
  oomlab sweep --op dense --input 4096 --units 1000 --batch 8,64 --device cpu
  oomlab sweep conv.toml --layout nchw,nhwc --mode train -o sweep.json)");
  return [flags](const std::string& command_line) {
    Work work = prepare_work(*flags, flags->logged_memory, command_line);
    Json rows = Json::array();
    ExitStatus status = exit_done;
    {
      Progress progress(work.devices.size() * work.points.size());
      for (const std::string& device : work.devices) {
        const std::unique_ptr<Runner> runner = work.open(device, flags->device.worker);
        for (const Case& point : work.points) {
          progress.show(fmt::format("{} on {}, batch {}", point.name, device, point.batch));
          const Trial trial = runner->trial(point, Depth::measure);
          if (trial.outcome == Outcome::error || trial.outcome == Outcome::wrong_result)
            status = exit_device_failed;
          rows.push_back(sweep_row(point, runner->info(), trial));
          progress.advance();
        }
      }
    }
    flags->output.write(rows_document("sweep", work.context, std::move(rows)));
    return status;
  };
}

}  // namespace oomlab
