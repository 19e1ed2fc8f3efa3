#pragma once

#include <optional>

#include "core/op.hpp"

namespace oomlab {

// The elements of an output that its op writes: all of them, unless the output is a view.
class WrittenElements {
 public:
  WrittenElements(const Op& op, const Operand& output);

  const Shape& dims() const { return dims_; }
  const Strided& view() const { return view_; }
  std::int64_t count() const { return element_count(dims_); }
  bool has_gaps() const { return count() != view_.extent(dims_); }

  // Where the nth of them lies in memory.
  std::int64_t index(std::int64_t nth) const;
  // The coordinates of the element at `index` in memory, or nullopt if it is not one of them.
  std::optional<Shape> coordinates(std::int64_t index) const;

 private:
  Shape dims_;  // 1 where the stride is 0
  Strided view_;
  std::vector<std::size_t> outermost_first_;
};

}  // namespace oomlab
