#pragma once

#include <functional>

#include "core/op.hpp"

// Each op in plain f64, one output element at a time, so that large results can be sampled.

namespace oomlab {

// A sum, with what is needed to judge the rounding error of another way to compute it.
struct Sum {
  double value = 0;
  double squares = 0;
  std::int64_t terms = 0;

  Sum& add(double term) {
    value += term;
    squares += term * term;
    ++terms;
    return *this;
  }
};

// The right value of an output's element, by its index in memory.
using Reference = std::function<Sum(Slot output, std::int64_t index)>;

// `inputs` are host memory and must outlive the result. In the gaps of a view, the right
// value is the one that the output in `inputs` holds.
Reference reference_for(const Op& op, const Buffers& inputs);

// Writes every output. An output may be an input only where its op allows that.
void run_reference(const Op& op, const Buffers& buffers);

}  // namespace oomlab
