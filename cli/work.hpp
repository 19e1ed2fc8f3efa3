#pragma once

#include "cli/case_flags.hpp"
#include "report/documents/documents.hpp"

namespace oomlab {

// What becomes of the memory conditions of a case that was rebuilt from a log.
enum class LoggedMemory {
  keep,
  forget,
  // They describe the card that failed, so they go when the user names other devices. A limit that
  // we constructed ourselves always goes.
  keep_unless_devices_named,
};

// The points and devices that a command line asks for.
struct Work {
  std::vector<Case> points;
  std::vector<std::string> devices;
  RunContext context;

  // Opens a device and records it in the context.
  std::unique_ptr<Runner> open(const std::string& device, const WorkerOptions& options);
};

Work prepare_work(const CaseFlags& flags, LoggedMemory logged_memory,
                  const std::string& command_line);

// Adds --logged-memory, which turns `policy` into keep.
void add_logged_memory_flag(CLI::App& command, LoggedMemory& policy);

}  // namespace oomlab
