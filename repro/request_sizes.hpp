#pragma once

#include "repro/incident.hpp"

namespace oomlab {

// The sizes that the logged tensor may have had, as inclusive ranges in rising order. PyTorch names
// the segment that it wanted for the tensor. Empty if the log states no size.
std::vector<MemoryWindow> request_sizes(const Incident& incident);
bool agrees_with_request(const Incident& incident, Bytes tensor);

// From the least to the greatest of those sizes, if the request is for a segment.
std::optional<Figure> tensor_in_segment(const Incident& incident);
// The one among them that a bare request is given. The log states a size.
Bytes likely_request_bytes(const Incident& incident);

}  // namespace oomlab
