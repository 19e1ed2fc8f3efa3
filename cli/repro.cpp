#include "cli/output.hpp"
#include "cli/work.hpp"
#include "harness/cases/case_file.hpp"
#include "io/files.hpp"

namespace oomlab {

namespace {

void warn_of_real_memory(const Case& subject, const DeviceInfo& device) {
  const Bytes limit = subject.memory.limit.value_or(0);
  if (device.kind != DeviceKind::cpu || limit <= 4_GiB || limit > device.usable_bytes) return;
  print_note(fmt::format(
      "this takes {} of real memory or more; a GPU model as --device would only count it",
      format_size(limit)));
}

}  // namespace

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
  oomlab repro torch.log --op conv2d --input 64x224x224 --filters 64 --kernel 3
  oomlab repro conv.toml --device cuda:0)");
  return [flags](const std::string& command_line) {
    Work work(*flags, LoggedMemory::keep, command_line);
    if (work.points().size() > 1 && (!work.is_suite() || !flags->save_path.empty())) {
      throw InputError(
          "repro takes one device and one value for each flag; `oomlab sweep` takes lists");
    }
    if (!flags->save_path.empty()) {
      if (!flags->save_path.ends_with(".toml"))
        throw InputError("--save-case: a case file's name must end in .toml");
      write_file(flags->save_path, case_text(work.points().front().subject));
    }
    if (const Case& subject = work.points().front().subject;
        flags->settings.alloc_conf && subject.memory.heap && subject.expect) {
      work.context.notes.emplace_back(
          "The log does not show its heap, so this cannot tell whether --alloc-conf would have "
          "helped. `oomlab replay --what-if` on a memory snapshot can.");
    }
    const Json rows = work.rows([&](const Point& point, Runner& runner, Progress& /*progress*/) {
      warn_of_real_memory(point.subject, runner.info());
      return std::vector<Json>(1, repro_row(reproduce(point.subject, runner), runner.info()));
    });
    Json document = new_document("repro", work.context);
    document.update(work.is_suite() ? Json{{"rows", rows}} : rows.front());
    flags->output.write(document);
    if (has_broken_row(rows)) return exit_device_failed;
    return std::ranges::all_of(rows, [](const Json& row) { return is_set(row, "reproduced"); })
               ? exit_done
               : exit_negative;
  };
}

}  // namespace oomlab
