#include "repro/logs/text/squeezed_text.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include <re2/re2.h>

#include "core/text.hpp"
#include "repro/logs/text/markup.hpp"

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
  constexpr std::size_t narrowest_terminal = 40;
  constexpr std::size_t widest_terminal = 256;
  std::size_t width = 0;
  for (const std::string_view line : lines) width = std::max(width, line.size());
  const auto full = std::ranges::count(lines, width, &std::string_view::size);
  return width <= widest_terminal && width >= narrowest_terminal && (full > 1 || width % 10 == 0)
             ? width
             : 0;
}

}  // namespace

void SqueezedText::append(std::string_view raw, std::size_t first_line) {
  constexpr std::size_t longest_stamp = 40;
  const std::size_t from = text_.size() - std::min(text_.size(), longest_stamp);
  const std::string plain = without_markup(raw);
  const std::vector<std::string_view> lines = lines_of(plain);
  const std::size_t width = wrap_width(lines);
  for (std::string_view line : lines) {
    const bool is_full = line.size() == width;
    // A progress bar's carriage return starts a line too, though no editor counts it.
    for (std::size_t end = line.find('\r'); end != std::string_view::npos; end = line.find('\r')) {
      append_line(line.substr(0, end), first_line);
      line.remove_prefix(end + 1);
      after_space_ = true;
    }
    append_line(line, first_line++);
    after_space_ = after_space_ || !is_full;
  }
  erase_stamps(from);
}

void SqueezedText::append_line(std::string_view line, std::size_t number) {
  const std::size_t length = line.size();
  const bool is_quoted = trim(line).starts_with('>');
  const int rank = strip_prefixes(line).value_or(-1);
  after_space_ = after_space_ || line.size() != length;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const auto letter = static_cast<unsigned char>(line[at]);
    const bool escapes =
        letter == '\\' &&
        (at + 1 == line.size() || std::isalnum(static_cast<unsigned char>(line[at + 1])) == 0);
    // Comment and quote marks end up in mid line when line breaks are lost.
    const bool is_mark =
        letter == '`' || letter == '#' || (letter == '>' && is_quoted && after_space_);
    if (letter <= ' ' || letter > '~' || is_mark || escapes) {
      after_space_ = after_space_ || letter == ' ' || letter == '\t';
      continue;
    }
    text_.push_back(line[at]);
    marks_.push_back({number, rank, after_space_});
    after_space_ = false;
  }
}

// Where line breaks were lost, prefixes lie in mid text, and a time would run into the number
// before it.
void SqueezedText::erase_stamps(std::size_t from) {
  // A wrap can leave a date without its time.
  static const RE2 stamp(
      R"(\[\d{4}-\d\d-\d\dT?[\d:.,]+Z?\]|20\d\d-\d\d-\d\d(?:T?\d\d:\d\d:\d\d(?:\.\d+)?Z?:?)?|)"
      R"(\[rank(\d{1,5})\]:)",
      RE2::Latin1);
  std::size_t kept = from;
  Mark ranked{0, -1, false};
  while (from < text_.size()) {
    std::array<re2::StringPiece, 2> found;
    const bool any = stamp.Match(text_, from, text_.size(), RE2::UNANCHORED, found.data(), 2);
    const std::size_t start = any ? found[0].data() - text_.data() : text_.size();
    const std::optional<std::int64_t> rank =
        any ? to_integer({found[1].data(), found[1].size()}) : std::nullopt;
    for (; from < start; ++from, ++kept) {
      text_[kept] = text_[from];
      marks_[kept] = marks_[from];
      if (marks_[kept].line == ranked.line) marks_[kept].rank = ranked.rank;
    }
    if (rank) ranked = {marks_[from].line, *rank, false};
    if (any) from += found[0].size();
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
