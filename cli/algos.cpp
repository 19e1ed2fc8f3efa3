#include "cli/output.hpp"
#include "cli/work.hpp"
#include "repro/rebuild/rebuild.hpp"

namespace oomlab {

Action define_algos(CLI::App& command) {
  struct Flags : CaseFlags {
    Output output;
  };
  const auto flags = std::make_shared<Flags>();
  flags->add_to(command);
  flags->output.add_flags(command);
  command.footer(R"(Examples:
  oomlab algos train.log --device a100-40gb
  oomlab algos --op conv2d --input 16x176x176 --batch 32 --filters 16 --kernel 5
  oomlab algos keras-conv2d --mode train --dtype f32,f16 -o engines.csv)");
  return [flags](const std::string& command_line) {
    Work work = prepare_work(*flags, LoggedMemory::forget, command_line);
    Json rows = Json::array();
    {
      Progress progress(work.devices.size() * work.points.size());
      for (const std::string& device : work.devices) {
        const std::unique_ptr<Runner> runner = work.open(device, flags->device.worker);
        for (const Case& point : work.points) {
          const auto show = [&](std::size_t done, std::size_t total) {
            progress.show(
                fmt::format("{} on {}, engine {} of {}", point.name, device, done + 1, total),
                static_cast<double>(done) / static_cast<double>(total));
          };
          for (const OpSurvey& survey : survey_engines(point, *runner, show)) {
            for (Json& row : algos_rows(point, runner->info(), survey))
              rows.push_back(std::move(row));
          }
          progress.advance();
        }
      }
    }
    if (rows.empty())
      throw NothingToRebuild("this case runs no op that has engines; name one with --op");
    flags->output.write(rows_document("algos", work.context, std::move(rows)));
    return exit_done;
  };
}

}  // namespace oomlab
