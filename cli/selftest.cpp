#include "report/documents/selftest.hpp"

#include "cli/common/output.hpp"
#include "cli/common/work.hpp"

namespace oomlab {

Action define_selftest(CLI::App& command) {
  struct Flags : DeviceFlags {
    bool quick = false;
    Output output;
  };
  const auto flags = std::make_shared<Flags>();
  command.add_flag("--quick", flags->quick, "Small shapes only");
  flags->add_to(command);
  flags->output.add_flags(command);
  command.footer(R"(Examples:
  oomlab selftest
  oomlab selftest --device cuda:1 -o selftest.json
  oomlab selftest --device cpu --quick)");
  return [flags](const std::string& command_line) {
    const std::string device = flags->devices.front() == "auto" ? "cuda:0" : flags->devices.front();
    if (flags->devices.size() > 1 || is_planned(device))
      throw InputError("selftest needs one device that runs: cuda:N or cpu");
    const std::unique_ptr<Runner> runner = open_runner(device, flags->worker);
    const std::optional<int> card = cuda_index(device);
    std::vector<SelfCheck> checks;
    {
      Progress progress(card ? 3 : 2);
      const SelfCheckSink sink = [&](SelfCheck check) {
        progress.show(checks.emplace_back(std::move(check)).name);
      };
      check_ops(*runner, !flags->quick, sink);
      progress.advance();
      check_engines(*runner, sink);
      check_recovery(*runner, sink);
      progress.advance();
      if (card) {
        check_legacy_sizes(*runner, sink);
        LocalRunner planned(cuda_module().open_planned(cuda_module().capture(*card)));
        check_plan(*runner, planned, sink);
      }
    }
    flags->output.write(selftest_document(checks, {command_line, {runner->info()}}));
    return std::ranges::count(checks, SelfCheck::Verdict::failed, &SelfCheck::verdict) == 0
               ? exit_done
               : exit_device_failed;
  };
}

}  // namespace oomlab
