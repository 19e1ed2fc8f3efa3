#pragma once

#include "repro/incident.hpp"

// What a log settles about the run of a whole network.
namespace oomlab {

// The network with the framework and limit of the log's first fatal OOM. Throws
// NegativeAnswer if there is none, or it states no size.
Case under_logged_limit(Case network, const Log& log);

// The card that the log names, or else the model whose memory is the log's capacity.
std::string likely_card(const Log& log);

}  // namespace oomlab
