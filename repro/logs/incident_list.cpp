#include "repro/logs/incident_list.hpp"

#include <algorithm>
#include <utility>

#include "repro/logs/merging.hpp"

namespace oomlab {

Incident& IncidentList::begin(std::string_view framework, std::size_t line) {
  close();
  return open_.emplace(Incident{.framework = std::string(framework), .line = line});
}

void IncidentList::close() {
  if (!open_) return;
  Incident part = *std::exchange(open_, std::nullopt);
  derive_size(part);
  const auto joins = [&](std::size_t index, bool are_neighbours) {
    if (index >= incidents_.size() || !same_failure(incidents_[index], part, are_neighbours))
      return false;
    absorb(incidents_[index], part);
    last_touched_ = index;
    return true;
  };
  if (joins(last_touched_, true)) return;
  for (std::size_t index = 0; index < incidents_.size(); ++index) {
    if (joins(index, false)) return;
  }
  // Warnings have a limit of their own, so that they cannot crowd out the failure.
  const auto alike =
      static_cast<std::size_t>(std::ranges::count(incidents_, part.fatal, &Incident::fatal));
  if (alike >= (part.fatal ? max_failures : max_warnings)) {
    ++dropped_;
    return;
  }
  last_touched_ = incidents_.size();
  incidents_.push_back(std::move(part));
}

std::vector<Incident> IncidentList::finish() {
  close();
  std::ranges::stable_sort(incidents_, {}, &Incident::line);
  return std::move(incidents_);
}

}  // namespace oomlab
