#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>

#include "core/bytes.hpp"

namespace oomlab {

inline constexpr Bytes max_pickle_bytes = 4_GiB;
inline constexpr std::size_t max_pickle_depth = 100;

bool looks_like_pickle(std::string_view first_bytes);

// The plain data of a Python pickle, protocols 2 to 5. Nothing is imported, called or copied: a
// shared value is stored once, and text points into the file's bytes, which must outlive this.
// Values may form cycles, so whoever walks them must bound the walk.
class Pickle {
 public:
  // Tuples and sets are lists. Floats are `real`; bytes and integers past 64 bits are `other`.
  enum class Kind : std::uint8_t { none, integer, real, text, list, dict, other };
  // Equal for the same object. Those of texts, lists and dicts are below object_count().
  using Value = std::uint32_t;
  static constexpr Value none = 0;

  // Throws InputError, which names the opcode and its position.
  explicit Pickle(std::string_view bytes);

  Value root() const { return root_; }
  std::size_t object_count() const { return objects_.size(); }

  Kind kind(Value value) const { return value >= small ? Kind::integer : objects_[value].kind; }
  std::optional<std::int64_t> integer(Value value) const;  // booleans are 0 and 1
  std::optional<double> number(Value value) const;
  std::string_view text(Value value) const;  // empty for other kinds

  // A list's items, or a dict's keys and values in turn. Other kinds have none.
  std::size_t size(Value value) const;
  Value item(Value value, std::size_t index) const { return items_[objects_[value].data + index]; }
  // Searches a dict from end to end. `none` if the key is absent.
  Value find(Value dict, std::string_view key) const;

 private:
  class Machine;

  // From here up, a value is itself an integer and has no object.
  static constexpr Value small = 1U << 31;

  struct Object {
    std::uint64_t data = 0;  // a number's bits, or where the text or the items start
    std::uint32_t size = 0;
    Kind kind = Kind::none;
    std::uint8_t depth = 0;
    bool has_slack = false;  // its items have room up to the next power of two
  };

  std::string_view bytes_;
  // A deque grows without copying, so the peak is no more than the final size.
  std::deque<Object> objects_;
  std::deque<Value> items_;
  Value root_ = none;
};

}  // namespace oomlab
