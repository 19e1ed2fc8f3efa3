#pragma once

#include "harness/executor.hpp"

namespace oomlab {

struct EngineRules {
  EnginePolicy policy;
  Bytes workspace_limit = max_bytes;
  // Tuning puts a guard zone of this size on both sides of each workspace and of a second output.
  Bytes redzone_bytes = 0;
  bool deterministic = false;
  bool allow_tf32 = true;

  bool allows(const Op& op, const Engine& engine) const;
};

// The rules that a case states, before a framework adds its own.
EngineRules rules_of(const Case& subject);

// Chooses an engine, gets its workspace and launches. A listed engine that refuses gives way to
// the next. The output is the last of the bindings.
void run_op(Executor& executor, const EngineRules& rules, const Op& op, Bindings bindings);

// "eng48" names every configuration of that engine.
bool names_engine(std::string_view name, const Engine& engine);

}  // namespace oomlab
