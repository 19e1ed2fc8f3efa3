#pragma once

#include "harness/search/command_search.hpp"
#include "repro/incident.hpp"

namespace oomlab {

// These give a trial its verdict and figures, from how it ended and from its log.
void judge_exit_status(int status, CommandTrial& trial);
// `status` is null if the program outlived its matching line.
void judge_ok_line(std::optional<int> status, CommandTrial& trial);
void judge_survivor(bool survival_passes, CommandTrial& trial);

bool has_logged_oom(const std::string& path);
void take_oom_figures(const Incident& failure, CommandTrial& trial);

// The last lines of a log, as a terminal would have left them.
std::vector<std::string> last_lines_of(const std::string& path);

}  // namespace oomlab
