#pragma once

#include <optional>

#include "repro/incident.hpp"

namespace oomlab {

// One failure is printed in parts, and often several times over. Readers fill in one part after
// another, and parts that agree become one incident.
class IncidentList {
 public:
  static constexpr std::size_t max_failures = 1000;
  static constexpr std::size_t max_warnings = 100;

  // Closes the open part and opens another.
  Incident& begin(std::string_view framework, std::size_t line);
  // The open part, or null.
  Incident* current() { return open_ ? &*open_ : nullptr; }

  std::vector<Incident> finish();
  std::size_t dropped() const { return dropped_; }

 private:
  void close();

  std::optional<Incident> open_;
  std::vector<Incident> incidents_;
  std::size_t last_touched_ = 0;
  std::size_t dropped_ = 0;
};

}  // namespace oomlab
