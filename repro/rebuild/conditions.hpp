#pragma once

#include "harness/trial.hpp"
#include "repro/incident.hpp"

namespace oomlab {

// Rebuilt cases state their platform and compute layout, so no real device's traits matter.
inline const DeviceInfo any_device{.usable_bytes = max_bytes};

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
// False if the log's heap has no room for the moment's live tensors.
bool set_conditions(Case& subject, const Moment& moment, const Incident& incident,
                    Evidence evidence);

// Whether the expected tensor is the first to fail, workspace apart.
bool fails_as_expected(const Case& subject);

}  // namespace oomlab
