#include "repro/logs/text/sieve.hpp"

#include <algorithm>

namespace oomlab {
namespace {

constexpr std::size_t block_bytes = 16_KiB;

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

void Sieve::feed(std::string_view text) {
  // Enough to see a phrase that lies across a block's end.
  constexpr std::size_t overlap = 64;
  // The two blocks after a hit hold the rest of its traceback.
  constexpr int blocks_per_hit = 3;
  pending_ += text;
  std::string_view rest = pending_;
  while (rest.size() >= block_bytes + overlap) {
    const std::size_t end = block_end(rest);
    if (telltales_.occurs_in(rest.substr(0, end + overlap)))
      blocks_to_scan_ = std::max(blocks_to_scan_, blocks_per_hit);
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
