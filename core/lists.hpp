#pragma once

#include <algorithm>
#include <vector>

namespace oomlab {

// Appends the item unless the list has it. Returns whether it did.
template <typename Item>
bool add_once(std::vector<Item>& list, const std::type_identity_t<Item>& item) {
  const bool is_new = std::ranges::find(list, item) == list.end();
  if (is_new) list.push_back(item);
  return is_new;
}

}  // namespace oomlab
