#include "core/bytes.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace oomlab {
namespace {

struct Unit {
  std::string_view name;
  Bytes bytes;
};

constexpr std::array<Unit, 9> size_units{{{"B", 1},
                                          {"KiB", 1_KiB},
                                          {"MiB", 1_MiB},
                                          {"GiB", 1_GiB},
                                          {"TiB", 1024_GiB},
                                          {"KB", 1'000},
                                          {"MB", 1'000'000},
                                          {"GB", 1'000'000'000},
                                          {"TB", 1'000'000'000'000}}};
constexpr std::size_t binary_units = 5;

[[noreturn]] void overflow() { throw InputError("a size overflows: the most is 2^62 bytes"); }

std::optional<Bytes> unit_bytes(std::string_view name) {
  if (name.empty()) return 1;
  for (const Unit& unit : size_units) {
    if (lower(unit.name) == lower(name)) return unit.bytes;
  }
  return std::nullopt;
}

// The largest that `bytes` reaches.
const Unit& binary_unit_for(Bytes bytes) {
  std::size_t index = binary_units - 1;
  while (index > 0 && bytes < size_units[index].bytes) --index;
  return size_units[index];
}

}  // namespace

Bytes checked_add(Bytes left, Bytes right) {
  Bytes sum = 0;
  if (__builtin_add_overflow(left, right, &sum) || sum > max_bytes) overflow();
  return sum;
}

Bytes checked_multiply(Bytes left, Bytes right) {
  Bytes product = 0;
  if (__builtin_mul_overflow(left, right, &product) || product > max_bytes) overflow();
  return product;
}

Bytes round_up(Bytes value, Bytes multiple) {
  return round_down(checked_add(value, multiple - 1), multiple);
}

Bytes parse_size(std::string_view text) {
  text = trim(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  // A long double holds every 64-bit integer exactly.
  long double value = 0;
  const auto [end, status] = std::from_chars(number.data(), number.data() + number.size(), value);
  const std::optional<Bytes> unit = unit_bytes(trim(text.substr(number.size())));
  if (status != std::errc{} || end != number.data() + number.size() || !unit) {
    throw InputError("'{}' is not a size; write bytes, or a figure such as 64MiB, 2.5 GiB or 11GB",
                     text);
  }
  value *= *unit;
  if (value > max_bytes) overflow();
  return static_cast<Bytes>(std::llround(value));
}

std::string format_size(Bytes bytes) {
  if (bytes < 1_KiB) return fmt::format("{} B", bytes);
  const Unit& unit = binary_unit_for(bytes);
  return fmt::format("{:.2f} {}", static_cast<double>(bytes) / static_cast<double>(unit.bytes),
                     unit.name);
}

std::string format_size_up(Bytes bytes) {
  std::string nearest = format_size(bytes);
  if (parse_size(nearest) >= bytes) return nearest;
  const Bytes half_a_last_digit = binary_unit_for(bytes).bytes / 200;
  return format_size(bytes + half_a_last_digit + 1);
}

std::string format_count(std::uint64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", format_count(count / 1000), count % 1000);
}

}  // namespace oomlab
