#include "repro/logs/text/phrase_set.hpp"

#include <cstring>
#include <stdexcept>

namespace oomlab {
namespace {

constexpr std::size_t fragment_bytes = 4;
constexpr int hash_bits = 15;

std::size_t fragment_hash(const char* start) {
  std::uint32_t word = 0;
  std::memcpy(&word, start, fragment_bytes);
  return (word * 0x9E3779B1U) >> (32 - hash_bits);
}

}  // namespace

// Wherever a phrase lies, one of its first four fragments begins at a multiple of four.
PhraseSet::PhraseSet(const std::vector<std::string_view>& phrases)
    : bucket_of_(1 << hash_bits), buckets_(1) {
  for (const std::string_view phrase : phrases) {
    if (phrase.size() < 2 * fragment_bytes - 1)
      throw std::logic_error("a telltale phrase is too short");
    for (std::size_t offset = 0; offset < fragment_bytes; ++offset) {
      std::uint16_t& bucket = bucket_of_[fragment_hash(phrase.data() + offset)];
      if (bucket == 0) {
        bucket = static_cast<std::uint16_t>(buckets_.size());
        buckets_.emplace_back();
      }
      buckets_[bucket].push_back({phrase, offset});
    }
  }
}

bool PhraseSet::occurs_in(std::string_view text) const {
  const std::uint16_t* bucket_of = bucket_of_.data();
  for (std::size_t at = 0; at + fragment_bytes <= text.size(); at += fragment_bytes) {
    const std::uint16_t bucket = bucket_of[fragment_hash(text.data() + at)];
    if (bucket == 0) [[likely]]
      continue;
    for (const auto& [phrase, offset] : buckets_[bucket]) {
      if (at >= offset && text.substr(at - offset).starts_with(phrase)) return true;
    }
  }
  return false;
}

}  // namespace oomlab
