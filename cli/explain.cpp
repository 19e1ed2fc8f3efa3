#include "cli/output.hpp"
#include "report/documents/documents.hpp"
#include "repro/logs/read_log.hpp"

namespace oomlab {

Action define_explain(CLI::App& command) {
  struct Flags {
    std::vector<std::string> paths;
    std::optional<GpuProfile> card;
    Output output;
  };
  const auto flags = std::make_shared<Flags>();
  command.add_option("LOG", flags->paths, "Log files, or - for standard input")
      ->required()
      ->type_name("");
  add_parsed(command, "--device", "MODEL", flags->card, find_gpu,
             "The card it ran on, if the log does not say");
  flags->output.add_flags(command);
  command.footer(R"(Examples:
  oomlab explain train.log
  python train.py 2>&1 | oomlab explain -
  oomlab explain run.ipynb --device t4 --format markdown
  oomlab explain logs/*.gz --format csv -o causes.csv)");
  return [flags](const std::string& /*command_line*/) {
    std::vector<Log> logs;
    for (const std::string& path : flags->paths) logs.push_back(read_log(path));
    flags->output.write(explain_document(logs, flags->card));
    return std::ranges::any_of(logs, &Log::first_fatal) ? exit_done : exit_negative;
  };
}

}  // namespace oomlab
