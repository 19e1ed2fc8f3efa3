#pragma once

#include "repro/logs/incident_list.hpp"
#include "repro/logs/scanner.hpp"

namespace oomlab {

// What the readers write to.
struct Reading {
  IncidentList incidents;
  LogContext context;
};

// Each reader gives the rules for one family of messages.
Rules bfc_rules(Reading& reading);
Rules tensorflow_rules(Reading& reading);
Rules context_rules(Reading& reading);

// Completes an incident from what only the whole log shows.
void finish_tensorflow(Incident& incident);

}  // namespace oomlab
