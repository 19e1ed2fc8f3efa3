#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "core/bytes.hpp"

namespace oomlab {

// An open file descriptor, closed on destruction.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& moved) noexcept : number_(std::exchange(moved.number_, -1)) {}
  Descriptor& operator=(Descriptor&& moved) noexcept {
    std::swap(number_, moved.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

  // False, with errno set, if not all could be written.
  bool write_all(std::string_view text) const;

 private:
  int number_;
};

// "-" is standard input. Throws InputError with the path and the cause.
Descriptor open_input(const std::string& path);

// Refuses a file of more than `limit` bytes.
std::string read_file(const std::string& path, Bytes limit);

// Throws unless write_file could create `path`, so that long work is not lost to a typing error.
void check_writable(const std::filesystem::path& path);

// Writes the file whole, or leaves what was there.
void write_file(const std::filesystem::path& path, std::string_view text);

// Copies the file to PATH.old, or .old2 and so on if that is taken. Returns the copy's path.
std::string keep_copy(const std::string& path);

std::filesystem::path own_executable();

}  // namespace oomlab
