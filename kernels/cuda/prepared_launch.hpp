#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/cuda/plan.hpp"

namespace oomlab {

// The plan of one engine of one op, behind a check of what each launch brings. The libraries take
// any pointer, and a bad one would ruin the context.
class PreparedLaunch {
 public:
  // Throws Unsupported if the op has no engine of that name.
  PreparedLaunch(const Op& op, const std::string& engine, const CardHandles& card);

  // Throws Unsupported if a buffer is missing, misaligned or too small.
  void launch(const Engine& engine, const Buffers& buffers) const;

 private:
  std::unique_ptr<Plan> plan_;
  std::vector<Operand> operands_;
};

}  // namespace oomlab
