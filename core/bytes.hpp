#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace oomlab {

using Bytes = std::uint64_t;

// No count may pass this, so that every count is also a valid signed 64-bit integer.
inline constexpr Bytes max_bytes = Bytes{1} << 62;

// cudaMalloc's alignment, which every tensor and workspace keeps.
inline constexpr Bytes tensor_alignment = 256;

constexpr Bytes operator""_KiB(unsigned long long count) { return count << 10; }
constexpr Bytes operator""_MiB(unsigned long long count) { return count << 20; }
constexpr Bytes operator""_GiB(unsigned long long count) { return count << 30; }

// These throw InputError past max_bytes.
Bytes checked_add(Bytes left, Bytes right);
Bytes checked_multiply(Bytes left, Bytes right);
Bytes round_up(Bytes value, Bytes multiple = tensor_alignment);

constexpr Bytes round_down(Bytes value, Bytes multiple = tensor_alignment) {
  return value - value % multiple;
}
constexpr Bytes saturating_subtract(Bytes left, Bytes right) {
  return left > right ? left - right : 0;
}

// "4096", "64MiB", "2.5 GiB", "11GB". KB, MB, GB and TB are powers of 1,000.
Bytes parse_size(std::string_view text);

// "615.23 MiB"
std::string format_size(Bytes bytes);

// The same, but never less than `bytes`: for a limit that may be pasted back.
std::string format_size_up(Bytes bytes);

// "645,120,000"
std::string format_count(std::uint64_t count);

}  // namespace oomlab
