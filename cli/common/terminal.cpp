#include "cli/common/terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/page.hpp"

namespace oomlab {

constexpr const char* clear_line = "\r\x1b[K";

std::size_t terminal_width(int descriptor) {
  winsize size{};
  const bool is_known = ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return is_known ? std::clamp<std::size_t>(size.ws_col, 40, 100) : default_page_width;
}

void print_note(std::string_view text) {
  const std::string line = "oomlab: " + printable(text);
  // A log keeps each note on one line, for grep.
  const bool is_wrapped = ::isatty(STDERR_FILENO) != 0;
  fmt::print(
      stderr, "{}",
      is_wrapped ? page_as_text({Paragraph{line}}, terminal_width(STDERR_FILENO)) : line + "\n");
}

Progress::Progress(std::size_t total) : total_(total), is_visible_(::isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (is_visible_) std::fputs(clear_line, stderr);
}

void Progress::show(std::string_view label, double part) {
  if (!is_visible_) return;
  constexpr std::size_t cells = 24;
  const std::scoped_lock lock(mutex_);
  const double share = (static_cast<double>(done_) + part) / static_cast<double>(total_);
  const std::string line =
      fmt::format("[{:<{}}] {}/{} {}", std::string(static_cast<std::size_t>(share * cells), '#'),
                  cells, done_, total_, printable(label));
  fmt::print(stderr, "{}{}", clear_line, line.substr(0, terminal_width(STDERR_FILENO) - 1));
}

void Progress::advance() {
  const std::scoped_lock lock(mutex_);
  ++done_;
}

}  // namespace oomlab
