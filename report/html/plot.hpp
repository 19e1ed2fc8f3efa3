#pragma once

#include "report/html/drawing.hpp"

namespace oomlab {

struct Ruler {
  std::string title;  // with the unit
  double low = 0, high = 1;
  bool is_log = false;
  std::vector<std::pair<double, std::string>> ticks;

  // From 0 at `low` to 1 at `high`. What lies outside is at the nearer end.
  double share(double value) const;
};

// From zero to a round number of units. `least_step` is 1 for things that are counted.
Ruler linear_ruler(std::string title, double most, double least_step = 0);
// The same, in the unit of bytes that suits, which it adds to the title.
Ruler bytes_ruler(const std::string& title, double most);
// Powers of `base`. `least` is above zero.
Ruler log_ruler(const std::string& title, double least, double most, double base);
// Sizes of any magnitude, and zero at the left end.
Ruler log_bytes_ruler(const std::string& title, double least, double most);

// A band of a drawing, with its grid and both rulers drawn.
class Plot {
 public:
  static constexpr double left = 56, right = drawing_width - 24;

  Plot(Drawing& drawing, Ruler across, Ruler up);

  double x(double value) const { return left + (right - left) * across_.share(value); }
  double y(double value) const { return bottom_ - (bottom_ - top_) * up_.share(value); }
  double top() const { return top_; }
  double bottom() const { return bottom_; }

 private:
  Ruler across_, up_;
  double top_, bottom_;
};

}  // namespace oomlab
