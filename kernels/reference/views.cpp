#include "kernels/reference/views.hpp"

#include <algorithm>
#include <ranges>

namespace oomlab {

WrittenElements::WrittenElements(const Op& op, const Operand& output)
    : dims_{element_count(output.shape)}, view_{output.dtype, {1}} {
  std::visit(
      [&](const auto& held) {
        if constexpr (requires { held.y; }) {
          dims_ = held.dims;
          view_ = held.y;
        }
      },
      op);
  for (std::size_t axis = 0; axis < dims_.size(); ++axis) {
    if (view_.strides[axis] == 0) dims_[axis] = 1;
    if (dims_[axis] > 1) outermost_first_.push_back(axis);
  }
  std::ranges::sort(outermost_first_, std::greater(),
                    [&](std::size_t axis) { return view_.strides[axis]; });
}

std::int64_t WrittenElements::index(std::int64_t nth) const {
  std::int64_t found = view_.offset;
  for (const auto axis : std::views::reverse(outermost_first_)) {
    found += nth % dims_[axis] * view_.strides[axis];
    nth /= dims_[axis];
  }
  return found;
}

std::optional<Shape> WrittenElements::coordinates(std::int64_t index) const {
  std::int64_t rest = index - view_.offset;
  if (rest < 0) return std::nullopt;
  Shape found(dims_.size());
  for (const std::size_t axis : outermost_first_) {
    found[axis] = std::min(rest / view_.strides[axis], dims_[axis] - 1);
    rest -= found[axis] * view_.strides[axis];
  }
  return rest == 0 ? std::optional(found) : std::nullopt;
}

}  // namespace oomlab
