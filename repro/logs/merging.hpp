#pragma once

#include "repro/incident.hpp"

// How the parts of one failure are put together.
namespace oomlab {

// Makes the request exact where a shape and a type give it, and finds the type where a size does.
void derive_size(Incident& incident);
// A part with no size belongs to its neighbour alone.
bool same_failure(const Incident& left, const Incident& right, bool are_neighbours);
// Completes `kept` from `added`, which is spent.
void absorb(Incident& kept, Incident& added);

}  // namespace oomlab
