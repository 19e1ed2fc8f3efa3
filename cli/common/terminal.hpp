#pragma once

#include <mutex>
#include <string_view>

namespace oomlab {

// The columns to fill on a descriptor, which need not be a terminal.
std::size_t terminal_width(int descriptor);

// On stderr.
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
