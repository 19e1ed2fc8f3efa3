#include "core/engine_policy.hpp"

namespace oomlab {

EnginePolicy EnginePolicy::parse(std::string_view text) {
  // Devices name their engines freely, so only what begins like a policy is taken for a slip.
  for (const std::string& policy : all_names<Kind>()) {
    if (text.empty() || lower(text).starts_with(policy.substr(0, 2)))
      return {parse_name<Kind>(text), {}};
  }
  return {Kind::named, std::string(text)};
}

std::string EnginePolicy::text() const { return kind == Kind::named ? name : name_of(kind); }

}  // namespace oomlab
