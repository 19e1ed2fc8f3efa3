#pragma once

#include "core/errors.hpp"
#include "io/pickle.hpp"

namespace oomlab {

// A pickle read as dicts with a few known keys. Through shared references a small file can stand
// for a vast one, so all that is visited or copied is charged to a budget.
class Records : public Pickle {
 public:
  explicit Records(std::string_view bytes) : Pickle(bytes), budget_(4 * bytes.size() + 32_MiB) {}

  void charge(Bytes cost) {
    if (cost > budget_) throw InputError("its shared values expand past the limit for its size");
    budget_ -= cost;
  }

  Value record(Value value, std::string_view what) {
    if (kind(value) != Kind::dict) throw InputError("not a memory snapshot: {} is no dict", what);
    charge(32 + size(value));
    return value;
  }

  // An absent list is empty.
  template <typename Visit>
  void for_each(Value list, std::string_view what, Visit visit) {
    if (list != none && kind(list) != Kind::list)
      throw InputError("not a memory snapshot: {} is no list", what);
    const std::size_t count = size(list);
    charge(count);
    for (std::size_t index = 0; index < count; ++index) visit(item(list, index));
  }

  // A size or an address.
  Bytes bytes_at(Value dict, std::string_view key, std::optional<Bytes> absent = {}) const {
    const Value value = find(dict, key);
    if (value == none && absent) return *absent;
    const std::int64_t number = integer(value).value_or(-1);
    if (number < 0 || static_cast<Bytes>(number) > max_bytes)
      throw InputError("not a memory snapshot: '{}' is missing or out of range", key);
    return number;
  }

 private:
  Bytes budget_;
};

}  // namespace oomlab
