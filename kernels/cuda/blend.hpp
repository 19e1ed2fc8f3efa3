#pragma once

#include <array>

#include "core/tensor.hpp"

namespace oomlab {

// The factors of `output = one * result + zero * output`. The libraries take them without a type,
// and read doubles for f64 data and floats for any other.
struct Blend {
  explicit Blend(DType dtype)
      : one(dtype == DType::f64 ? static_cast<const void*>(&doubles[1]) : &floats[1]),
        zero(dtype == DType::f64 ? static_cast<const void*>(doubles.data()) : floats.data()) {}

  static constexpr std::array floats{0.0F, 1.0F};
  static constexpr std::array doubles{0.0, 1.0};
  const void* one;
  const void* zero;
};

}  // namespace oomlab
