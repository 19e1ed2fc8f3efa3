#include "io/pickle.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/errors.hpp"
#include "io/pickle_opcodes.hpp"

namespace oomlab {

// Runs the opcodes. It never recurses, and each byte costs bounded time and memory.
class Pickle::Machine {
 public:
  explicit Machine(Pickle& pickle)
      : bytes_(pickle.bytes_), objects_(pickle.objects_), items_(pickle.items_) {}

  Value run() {
    objects_.emplace_back();
    while (true) {
      opcode_at_ = position_;
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == Opcode::stop) break;
      if (!push_scalar(opcode) && !build_container(opcode)) keep_books(opcode);
    }
    if (stack_.size() != 1 || !marks_.empty()) damaged("it ends with values left open");
    return stack_.back();
  }

 private:
  static constexpr std::size_t most_on_stack = 1 << 24;
  static constexpr Value unset = small - 1;

  [[noreturn]] void damaged(std::string_view why) const {
    throw InputError("the pickle is damaged at byte {}: {}", opcode_at_, why);
  }

  [[noreturn]] void too_deep() const {
    throw InputError("the pickle nests deeper than the limit of {} at byte {}", max_pickle_depth,
                     opcode_at_);
  }

  [[noreturn]] void refuse(std::uint8_t code) const {
    for (const NamedOpcode& running : running_opcodes) {
      if (running.code != code) continue;
      throw InputError(
          "refused: the pickle's opcode {} at byte {} would import or call code, and only plain "
          "data is read",
          running.name, opcode_at_);
    }
    damaged(fmt::format("{:#04x} is no opcode that Python 3 writes in protocols 2 to 5", code));
  }

  void need(std::uint64_t count) const {
    if (count > bytes_.size() - position_)
      throw InputError("the pickle is cut short after {} bytes", format_count(bytes_.size()));
  }

  std::size_t skip(std::uint64_t count) {
    need(count);
    position_ += count;
    return position_ - count;
  }

  // Little-endian.
  std::uint64_t number(std::size_t width) {
    const char* first = bytes_.data() + skip(width);
    std::uint64_t value = 0;
    while (width > 0) value = value << 8 | static_cast<std::uint8_t>(first[--width]);
    return value;
  }

  void push(Value value) {
    if (stack_.size() == most_on_stack) damaged("too many values are open at once");
    stack_.push_back(value);
  }

  Value add(Kind kind, std::uint64_t data = 0, std::uint64_t size = 0) {
    // A snapshot spends ten bytes or more on an object.
    if (objects_.size() > bytes_.size() / 4 + 1'000'000)
      throw InputError("the pickle has more objects than the limit of one for every 4 bytes");
    objects_.push_back({data, static_cast<std::uint32_t>(size), kind});
    return static_cast<Value>(objects_.size() - 1);
  }

  void push_integer(std::int64_t value) {
    push(value >= 0 && value < small ? small + static_cast<Value>(value)
                                     : add(Kind::integer, value));
  }

  void push_bytes(Kind kind, std::uint64_t size) { push(add(kind, skip(size), size)); }

  void push_signed(std::uint64_t width) {
    if (width > 8) return push_bytes(Kind::other, width);
    const std::uint64_t unused = width == 0 ? 0 : 64 - 8 * width;
    push_integer(static_cast<std::int64_t>(number(width) << unused) >> unused);
  }

  bool push_scalar(Opcode opcode) {
    switch (opcode) {
        // clang-format off
      case Opcode::binget: recall(number(1)); break;
      case Opcode::long_binget: recall(number(4)); break;
      case Opcode::none: push(none); break;
      case Opcode::newfalse: push_integer(0); break;
      case Opcode::newtrue: push_integer(1); break;
      case Opcode::binint1: push_integer(static_cast<std::int64_t>(number(1))); break;
      case Opcode::binint2: push_integer(static_cast<std::int64_t>(number(2))); break;
      case Opcode::binint: push_signed(4); break;
      case Opcode::long1: push_signed(number(1)); break;
      case Opcode::long4: push_signed(number(4)); break;
      case Opcode::binfloat: push(add(Kind::real, __builtin_bswap64(number(8)))); break;
      case Opcode::short_binunicode: push_bytes(Kind::text, number(1)); break;
      case Opcode::binunicode: push_bytes(Kind::text, number(4)); break;
      case Opcode::binunicode8: push_bytes(Kind::text, number(8)); break;
      case Opcode::short_binbytes: push_bytes(Kind::other, number(1)); break;
      case Opcode::binbytes: push_bytes(Kind::other, number(4)); break;
      case Opcode::binbytes8:
      case Opcode::bytearray8: push_bytes(Kind::other, number(8)); break;
      default: return false;
        // clang-format on
    }
    return true;
  }

  bool build_container(Opcode opcode) {
    switch (opcode) {
        // clang-format off
      case Opcode::empty_dict: push(add(Kind::dict)); break;
      case Opcode::empty_list:
      case Opcode::empty_set:
      case Opcode::empty_tuple: push(add(Kind::list)); break;
      case Opcode::tuple1: make_tuple(last(1)); break;
      case Opcode::tuple2: make_tuple(last(2)); break;
      case Opcode::tuple3: make_tuple(last(3)); break;
      case Opcode::tuple:
      case Opcode::frozenset: make_tuple(take_mark()); break;
      case Opcode::append: extend(Kind::list, last(1)); break;
      case Opcode::appends:
      case Opcode::additems: extend(Kind::list, take_mark()); break;
      case Opcode::setitem: extend(Kind::dict, last(2)); break;
      case Opcode::setitems: extend(Kind::dict, take_mark()); break;
      default: return false;
        // clang-format on
    }
    return true;
  }

  void keep_books(Opcode opcode) {
    switch (opcode) {
      case Opcode::mark:
        if (marks_.size() == max_pickle_depth) too_deep();
        return marks_.push_back(stack_.size());
      case Opcode::proto:
        if (const std::uint64_t protocol = number(1); protocol < 2 || protocol > 5)
          throw InputError("the pickle has protocol {}; 2 to 5 are read", protocol);
        return;
        // clang-format off
      case Opcode::frame: return need(number(8));
      case Opcode::memoize: return remember(memo_.size());
      case Opcode::binput: return remember(number(1));
      case Opcode::long_binput: return remember(number(4));
      case Opcode::pop: return stack_.resize(last(1));
      case Opcode::pop_mark: return stack_.resize(take_mark());
      default: refuse(static_cast<std::uint8_t>(opcode));
        // clang-format on
    }
  }

  void remember(std::uint64_t index) {
    if (index > position_) damaged("a memo index is past the limit of one for each byte");
    if (index >= memo_.size()) memo_.resize(index + 1, unset);
    memo_[index] = stack_[last(1)];
  }

  void recall(std::uint64_t index) {
    const Value value = index < memo_.size() ? memo_[index] : unset;
    if (value == unset) damaged("it refers to a memo entry that was never stored");
    push(value);
  }

  // Where the last `count` values of the stack begin.
  std::size_t last(std::size_t count) const {
    if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) damaged("a value is missing");
    return stack_.size() - count;
  }

  std::size_t take_mark() {
    if (marks_.empty()) damaged("a MARK is missing");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return mark;
  }

  void make_tuple(std::size_t first) {
    const Value tuple = add(Kind::list);
    move_items(objects_[tuple], first);
    push(tuple);
  }

  void extend(Kind kind, std::size_t first) {
    const std::size_t count = stack_.size() - first;
    const Value target = stack_[last(count + 1)];
    if (target >= small || objects_[target].kind != kind || (kind == Kind::dict && count % 2 != 0))
      damaged("items are added to a value that cannot take them");
    move_items(objects_[target], first);
  }

  // Most containers are filled at once and fit exactly. One that grows again doubles its room.
  void move_items(Object& container, std::size_t first) {
    const std::size_t size = container.size + stack_.size() - first;
    if (size >= small) damaged("a list is too long");
    if (container.size == 0) {
      container.data = items_.size();
      items_.resize(items_.size() + size);
    } else if (!container.has_slack || size > std::bit_ceil(container.size)) {
      const std::size_t start = items_.size();
      items_.resize(start + std::bit_ceil(size));
      std::copy_n(place(container.data), container.size, place(start));
      container.data = start;
      container.has_slack = true;
    }
    auto next = place(container.data + container.size);
    std::size_t depth = container.depth;
    for (std::size_t index = first; index < stack_.size(); ++index, ++next) {
      const Value item = *next = stack_[index];
      if (item < small) depth = std::max<std::size_t>(depth, objects_[item].depth + 1);
    }
    if (depth > max_pickle_depth) too_deep();
    container.depth = static_cast<std::uint8_t>(depth);
    container.size = static_cast<std::uint32_t>(size);
    stack_.resize(first);
  }

  std::deque<Value>::iterator place(std::size_t index) {
    return items_.begin() + static_cast<std::ptrdiff_t>(index);
  }

  std::string_view bytes_;
  std::deque<Object>& objects_;
  std::deque<Value>& items_;
  std::size_t position_ = 0, opcode_at_ = 0;
  std::vector<Value> stack_, memo_;
  std::vector<std::size_t> marks_;
};

bool looks_like_pickle(std::string_view first_bytes) {
  // The last two begin a dict in protocols 0 and 1, which are refused by name.
  return (first_bytes.starts_with('\x80') &&
          (first_bytes.size() == 1 || (first_bytes[1] & ~7) == 0)) ||
         first_bytes.starts_with("(dp0\n") || first_bytes.starts_with(std::string_view("}q\0", 3));
}

Pickle::Pickle(std::string_view bytes) : bytes_(bytes) {
  if (bytes.size() >= max_pickle_bytes)
    throw InputError("larger than the limit of {} for a pickle", format_size(max_pickle_bytes));
  if (!bytes.starts_with('\x80')) throw InputError("not a pickle of protocol 2 to 5");
  root_ = Machine(*this).run();
}

std::optional<std::int64_t> Pickle::integer(Value value) const {
  if (value >= small) return value - small;
  if (kind(value) != Kind::integer) return std::nullopt;
  return static_cast<std::int64_t>(objects_[value].data);
}

std::optional<double> Pickle::number(Value value) const {
  if (const std::optional<std::int64_t> whole = integer(value)) return static_cast<double>(*whole);
  if (kind(value) != Kind::real) return std::nullopt;
  return std::bit_cast<double>(objects_[value].data);
}

std::string_view Pickle::text(Value value) const {
  if (kind(value) != Kind::text) return {};
  const Object& object = objects_[value];
  return {bytes_.data() + object.data, object.size};
}

std::size_t Pickle::size(Value value) const {
  const Kind held = kind(value);
  return held == Kind::list || held == Kind::dict ? objects_[value].size : 0;
}

Pickle::Value Pickle::find(Value dict, std::string_view key) const {
  if (kind(dict) != Kind::dict) return none;
  auto pair = items_.begin() + static_cast<std::ptrdiff_t>(objects_[dict].data);
  for (std::size_t left = objects_[dict].size; left > 0; left -= 2, pair += 2) {
    if (text(*pair) == key) return pair[1];
  }
  return none;
}

}  // namespace oomlab
