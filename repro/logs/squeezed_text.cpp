#include "repro/logs/squeezed_text.hpp"

#include <algorithm>

#include <re2/re2.h>

namespace oomlab {
namespace {

std::vector<std::string_view> lines_of(std::string_view raw) {
  std::vector<std::string_view> lines;
  while (!raw.empty()) {
    const std::size_t end = std::min(raw.find('\n'), raw.size());
    lines.push_back(raw.substr(0, end));
    if (lines.back().ends_with('\r')) lines.back().remove_suffix(1);
    raw.remove_prefix(std::min(end + 1, raw.size()));
  }
  return lines;
}

// The width at which these lines were cut, or 0: their greatest length, if several share it.
std::size_t wrap_width(const std::vector<std::string_view>& lines) {
  constexpr std::size_t widest_terminal = 256;
  std::size_t width = 0;
  for (const std::string_view line : lines) width = std::max(width, line.size());
  const auto full = std::ranges::count(lines, width, &std::string_view::size);
  return width <= widest_terminal && (full > 1 || width % 10 == 0) ? width : 0;
}

}  // namespace

void SqueezedText::append(std::string_view raw, std::size_t first_line) {
  constexpr std::size_t longest_stamp = 40;
  const std::size_t from = text_.size() - std::min(text_.size(), longest_stamp);
  const std::vector<std::string_view> lines = lines_of(raw);
  const std::size_t width = wrap_width(lines);
  for (const std::string_view line : lines) {
    append_line(line, first_line++);
    after_space_ = after_space_ || line.size() != width;
  }
  erase_time_stamps(from);
}

void SqueezedText::append_line(std::string_view line, std::size_t number) {
  static const RE2 prefix(R"((?:[\s>#]+|\[rank\d+\]:)*)", RE2::Latin1);
  re2::StringPiece rest(line.data(), line.size());
  RE2::Consume(&rest, prefix);
  for (const char letter : rest) {
    if (letter <= ' ' || letter > '~') {
      after_space_ = after_space_ || letter == ' ' || letter == '\t' || letter == '\r';
      continue;
    }
    text_.push_back(letter);
    marks_.push_back({number, after_space_});
    after_space_ = false;
  }
}

// A stamp would otherwise run into the number before it.
void SqueezedText::erase_time_stamps(std::size_t from) {
  static const RE2 stamp(R"(\d{4}-\d\d-\d\dT?\d\d:\d\d:\d\d(?:\.\d+)?:?)", RE2::Latin1);
  std::size_t kept = from;
  while (from < text_.size()) {
    re2::StringPiece found;
    const bool any = stamp.Match(text_, from, text_.size(), RE2::UNANCHORED, &found, 1);
    const std::size_t start = any ? found.data() - text_.data() : text_.size();
    for (; from < start; ++from, ++kept) {
      text_[kept] = text_[from];
      marks_[kept] = marks_[from];
    }
    if (any) from += found.size();
    if (from < text_.size()) marks_[from].starts_word = true;
  }
  text_.resize(kept);
  marks_.resize(kept);
}

void SqueezedText::drop_front(std::size_t count) {
  text_.erase(0, count);
  marks_.erase(marks_.begin(), marks_.begin() + static_cast<std::ptrdiff_t>(count));
}

}  // namespace oomlab
