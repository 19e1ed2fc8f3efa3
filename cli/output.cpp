#include "cli/output.hpp"

#include <cstring>

#include <sys/ioctl.h>
#include <unistd.h>

#include "io/files.hpp"
#include "report/page.hpp"

namespace oomlab {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

std::size_t terminal_width(int descriptor) {
  winsize size{};
  const bool is_known = ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return is_known ? std::clamp<std::size_t>(size.ws_col, 40, 100) : 80;
}

}  // namespace

void Output::add_flags(CLI::App& command) {
  add_parsed(command, "--format", "NAME", format_, parse_name<Format>,
             "table (default), json, csv, markdown, gbench")
      ->group("Output");
  const auto writable = [](const std::string& path) {
    if (path != "-") check_writable(path);
    return path == "-" ? "" : path;
  };
  add_parsed(command, "-o,--output", "FILE", path_, writable, "Write the result here")
      ->group("Output");
}

Format Output::format() const {
  if (format_) return *format_;
  if (path_.ends_with(".json")) return Format::json;
  if (path_.ends_with(".csv")) return Format::csv;
  return path_.ends_with(".md") ? Format::markdown : Format::table;
}

void Output::write(const Json& document) const {
  write_text(render(document, format(), path_.empty() ? terminal_width(STDOUT_FILENO) : 80));
}

void Output::write_text(std::string_view text) const {
  if (!path_.empty()) return write_file(path_, text);
  if (!Descriptor(::dup(STDOUT_FILENO)).write_all(text)) {
    throw InputError("cannot write the result: {}", std::strerror(errno));
  }
}

void print_note(std::string_view text) { fmt::print(stderr, "oomlab: {}\n", printable(text)); }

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
