#include "report/documents/algos.hpp"

#include "cli/common/long_run.hpp"
#include "cli/common/work.hpp"

namespace oomlab {

enum class Api { graph, legacy };
constexpr Spelling spelling_of(Api) { return {"API", "graph legacy"}; }

Action define_algos(CLI::App& command) {
  struct Flags : CaseFlags {
    Api api = Api::graph;
    LongRunFlags output;
  };
  const auto flags = std::make_shared<Flags>();
  add_parsed(command, "--api", "NAME", flags->api, parse_name<Api>,
             "graph (default), or legacy on a live card");
  command.add_flag_callback(
      "--no-run", [&depth = flags->depth] { depth = Depth::plan; },
      "Only list a real device's engines");
  flags->add_to(command);
  flags->add_timing_to(command);
  flags->output.add_to(command);
  command.footer(R"(Examples:
  oomlab algos train.log --device a100-40gb
  oomlab algos --op conv2d --input 16x176x176 --batch 32 \
      --filters 16 --kernel 5
  oomlab algos keras-conv2d --mode train --workspace-limit 64MiB
  oomlab algos deepbench --device h100-sxm -o engines.csv)");
  return [flags](const std::string& command_line) {
    Work work(*flags, load_input(*flags), {LoggedMemory::forget}, command_line);
    LongRun run(work, *flags->app, flags->output);
    if (const auto status = run.earlier_status()) return *status;
    Json rows = run.rows([&](const Point& point, Runner& runner, Progress& progress) {
      const auto show = [&](std::size_t done, std::size_t total) {
        progress.show(fmt::format("{} on {}, engine {} of {}", point.subject.name, point.device,
                                  done + 1, total),
                      static_cast<double>(done) / static_cast<double>(total));
      };
      const EngineScope scope = flags->api == Api::legacy ? EngineScope::legacy : EngineScope::all;
      std::vector<Json> of_point;
      for (const OpSurvey& survey :
           survey_engines(point.subject, runner, {scope, flags->depth, show})) {
        for (Json& row :
             algos_rows(point.subject, runner.info(), survey, work.ceilings(point, runner))) {
          Point alone = point;
          if (!is_network(point.subject))
            alone.subject.pass = parse_name<Pass>(text_at(row, "pass"));
          if (has(row, "engine"))
            alone.subject.engine = {EnginePolicy::Kind::named, text_at(row, "engine")};
          row["command"] = work.rerun_command(alone);
          of_point.push_back(std::move(row));
        }
      }
      return of_point;
    });
    if (rows.empty() && !flags->output.shard)
      throw NegativeAnswer("this case runs no op that has engines; name one with --op");
    return run.finish(std::move(rows));
  };
}

}  // namespace oomlab
