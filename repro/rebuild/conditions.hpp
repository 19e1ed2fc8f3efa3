#pragma once

#include "harness/trial.hpp"
#include "repro/incident.hpp"

namespace oomlab {

// A case at the moment of one of its allocations.
struct Moment {
  Request request;
  std::vector<Request> live;
  Bytes live_bytes = 0;    // rounded
  Bytes earlier_peak = 0;  // the most that was live at any time before
};

std::vector<Moment> moments_of(const Outline& outline);

// The most that a log's figures support.
Evidence evidence_in(const Incident& incident);

// How badly the tensors that are live at a moment agree with the log's figures and chunks;
// nullopt if they contradict them.
std::optional<int> disagreement(const Moment& moment, const Incident& incident, Evidence evidence);

// Gives the case the log's memory conditions, and the moment's allocation as the one to fail.
void set_conditions(Case& subject, const Moment& moment, const Incident& incident,
                    Evidence evidence);

}  // namespace oomlab
