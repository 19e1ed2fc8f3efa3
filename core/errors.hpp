#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace oomlab {

class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The input is sound, but lacks what was asked for, as a log without an OOM does: exit status 1.
class NegativeAnswer : public Error {
 public:
  using Error::Error;
};

// Bad usage or input: exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

// A device or library failed or is missing: exit status 3. The device may be unusable afterwards.
class DeviceError : public Error {
 public:
  using Error::Error;
};

// The device cannot do this op, or not with this engine. It stays usable.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// A library ran out of memory on its own account, outside the case's allocator.
class LibraryOutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace oomlab
