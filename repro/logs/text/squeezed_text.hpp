#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oomlab {

// A log with its white space, line prefixes and time stamps taken out. Pasting breaks, joins and
// indents lines anywhere, even inside a number; without white space all those forms are one text.
class SqueezedText {
 public:
  // `raw` begins on line `first_line`, at its start.
  void append(std::string_view raw, std::size_t first_line);
  void drop_front(std::size_t count);

  const std::string& text() const { return text_; }
  std::size_t line_at(std::size_t position) const { return marks_[position].line; }
  std::optional<int> rank_at(std::size_t position) const {
    return marks_[position].rank < 0 ? std::nullopt : std::optional<int>(marks_[position].rank);
  }
  // Whether a word began here. A line that was cut at the terminal's width does not end a word.
  bool starts_word(std::size_t position) const { return marks_[position].starts_word; }

 private:
  struct Mark {
    std::uint64_t line : 44;
    std::int64_t rank : 19;
    bool starts_word : 1;
  };

  void append_line(std::string_view line, std::size_t number);
  void erase_stamps(std::size_t from);

  std::string text_;
  std::vector<Mark> marks_;
  bool after_space_ = true;
};

}  // namespace oomlab
