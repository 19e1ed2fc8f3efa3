#pragma once

#include <string>

#include <gmock/gmock.h>

#include "core/errors.hpp"

namespace oomlab::testing {

// For a callable that must throw an InputError with this in its message.
inline auto is_refused_with(const std::string& part) {
  return ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(part));
}

}  // namespace oomlab::testing
