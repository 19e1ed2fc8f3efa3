#pragma once

#include <mutex>

#include "cli/command.hpp"
#include "report/render.hpp"

namespace oomlab {

// --format and -o.
class Output {
 public:
  void add_flags(CLI::App& command);

  // Empty for standard output.
  const std::string& path() const { return path_; }
  // Without --format, a file's extension decides.
  Format format() const;
  void write(const Json& document) const;
  void write_text(std::string_view text) const;

 private:
  std::optional<Format> format_;
  std::string path_;
};

// One line on stderr.
void print_note(std::string_view text);

// A bar on stderr, if that is a terminal. Any thread may use it.
class Progress {
 public:
  explicit Progress(std::size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `part` is how much of the current item is done.
  void show(std::string_view label, double part = 0);
  void advance();

 private:
  std::mutex mutex_;
  std::size_t total_;
  std::size_t done_ = 0;
  bool is_visible_;
};

}  // namespace oomlab
