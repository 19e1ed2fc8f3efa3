#include "repro/logs/text/sieve.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace oomlab {
namespace {

constexpr std::size_t fragment_bytes = 4;
constexpr int hash_bits = 15;
constexpr std::size_t block_bytes = 16_KiB;

std::size_t fragment_hash(const char* start) {
  std::uint32_t word = 0;
  std::memcpy(&word, start, fragment_bytes);
  return (word * 0x9E3779B1U) >> (32 - hash_bits);
}

std::size_t newlines_in(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1))
    ++count;
  return count;
}

// At a line's end if there is one, else between words.
std::size_t block_end(std::string_view text) {
  const std::string_view most = text.substr(0, block_bytes);
  for (const char separator : {'\n', '\r', ' '}) {
    const std::size_t at = most.substr(block_bytes / 2).rfind(separator);
    if (at != std::string_view::npos) return block_bytes / 2 + at + 1;
  }
  return block_bytes;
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

void Sieve::feed(std::string_view text) {
  // Enough to see a phrase that lies across a block's end.
  constexpr std::size_t overlap = 64;
  pending_ += text;
  std::string_view rest = pending_;
  while (rest.size() >= block_bytes + overlap) {
    const std::size_t end = block_end(rest);
    // The two blocks after a hit hold the rest of its traceback.
    if (telltales_.occurs_in(rest.substr(0, end + overlap)))
      blocks_to_scan_ = std::max(blocks_to_scan_, 3);
    take_block(rest.substr(0, end));
    rest.remove_prefix(end);
  }
  pending_.erase(0, pending_.size() - rest.size());
}

void Sieve::scan_held_block() {
  if (held_.empty()) return;
  scanner_.feed(held_, held_line_);
  held_.clear();
}

void Sieve::take_block(std::string_view block) {
  if (blocks_to_scan_ > 0) {
    --blocks_to_scan_;
    scan_held_block();
    scanner_.feed(block, line_);
  } else {
    if (!held_.empty()) scanner_.flush();
    held_ = block;
    held_line_ = line_;
  }
  line_ += newlines_in(block);
}

void Sieve::finish() {
  scan_held_block();
  scanner_.feed(pending_, line_);
  scanner_.flush();
}

}  // namespace oomlab
