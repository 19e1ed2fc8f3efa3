#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/device.hpp"
#include "kernels/reference/reference.hpp"

namespace oomlab {

// The right values of an op's outputs: all of a small result, a fixed sample of a large one.
// It is worked out once, from inputs in host memory, and can then judge any number of engines.
// An output that is a view with gaps is read too, since the gaps must keep their values.
class ExpectedOutputs {
 public:
  ExpectedOutputs(const Op& op, const Buffers& inputs);

  // The first element of `outputs` (host memory) that is further off than the engine's
  // arithmetic explains, in words; nullopt if there is none.
  std::optional<std::string> mismatch(const Buffers& outputs, const Engine& engine) const;

 private:
  struct Element {
    std::int64_t index;
    Sum expected;
    bool is_exact;
  };
  struct Output {
    Operand operand;
    std::vector<Element> elements;
  };

  Op op_;
  std::vector<Output> outputs_;
};

}  // namespace oomlab
