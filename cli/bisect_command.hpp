#pragma once

#include "cli/common/case_flags.hpp"
#include "cli/common/output.hpp"
#include "jobs/command_runner.hpp"

namespace oomlab {

// `bisect --command`: the largest batch of a user's own program.
class OwnProgramFlags {
 public:
  void add_to(CLI::App& command);
  bool is_given() const { return option_->count() != 0; }

  // `flags` describe --model, and have --timeout.
  ExitStatus bisect(const CaseFlags& flags, std::int64_t most, const Output& output,
                    const std::string& command_line) const;

 private:
  CLI::Option* option_ = nullptr;
  CommandRules rules_;
  std::string model_;
  std::optional<std::int64_t> start_;
  std::int64_t step_ = 1;
};

}  // namespace oomlab
