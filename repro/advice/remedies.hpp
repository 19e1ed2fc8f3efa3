#pragma once

#include <string_view>

#include "repro/incident.hpp"

namespace oomlab {

// How each thing is done in one framework. Empty where it has no such thing.
struct Remedies {
  std::string_view lower_batch;
  std::string_view evaluate;  // without keeping activations, or in pieces
  std::string_view precision;
  std::string_view recompute;
  std::string_view share_card;
  std::string_view raise_limit;
  std::string_view better_log;
};

Remedies remedies_for(const Incident& incident, const LogContext& context);

}  // namespace oomlab
