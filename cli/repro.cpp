#include "cli/output.hpp"
#include "cli/work.hpp"
#include "harness/cases/case_file.hpp"
#include "io/files.hpp"

namespace oomlab {

Action define_repro(CLI::App& command) {
  struct Flags : CaseFlags {
    std::string save_path;
    Output output;
  };
  const auto flags = std::make_shared<Flags>();
  command
      .add_option("--save-case", flags->save_path, "Write a case that fails alike without the log")
      ->type_name("FILE.toml");
  flags->add_to(command);
  flags->output.add_flags(command);
  command.footer(R"(Examples:
  oomlab repro train.log
  oomlab repro train.log --kernel 5 --save-case conv.toml
  oomlab repro conv.toml --device cuda:0)");
  return [flags](const std::string& command_line) {
    Work work = prepare_work(*flags, LoggedMemory::keep, command_line);
    if (work.points.size() > 1 || work.devices.size() > 1) {
      throw InputError(
          "repro takes one device and one value for each flag; `oomlab sweep` takes lists");
    }
    if (!flags->save_path.empty()) {
      if (!flags->save_path.ends_with(".toml"))
        throw InputError("--save-case: a case file's name must end in .toml");
      write_file(flags->save_path, case_text(work.points.front()));
    }
    const std::unique_ptr<Runner> runner = work.open(work.devices.front(), flags->device.worker);
    if (const Bytes limit = work.points.front().memory.limit.value_or(0);
        runner->info().kind == DeviceKind::cpu && limit > 4_GiB &&
        limit <= runner->info().usable_bytes) {
      print_note(fmt::format(
          "this takes {} of real memory or more; a GPU model as --device would only count it",
          format_size(limit)));
    }
    const Reproduction result = reproduce(work.points.front(), *runner);
    if (result.trial.basis == Basis::planned && runner->info().kind == DeviceKind::cpu) {
      work.context.notes.emplace_back(
          "The case is too large for this machine, so it was counted and not run.");
    }
    flags->output.write(repro_document(result, work.context));
    return result.reproduced ? exit_done : exit_negative;
  };
}

}  // namespace oomlab
