#include "report/html/plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

namespace oomlab {
namespace {

std::pair<double, const char*> byte_unit_for(double bytes) {
  constexpr std::array names{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const double power = std::min(std::floor(std::log2(std::max(bytes, 1.0)) / 10), 6.0);
  return {std::pow(1024, power), names.at(static_cast<std::size_t>(power))};
}

std::string tick_label(double value) {
  if (value >= 1e6) return fmt::format("{:.3g}M", value / 1e6);
  return value >= 1e5 ? fmt::format("{:.3g}k", value / 1e3) : fmt::format("{:g}", value);
}

}  // namespace

double Ruler::share(double value) const {
  if (value <= low) return 0;
  if (value >= high) return 1;
  return is_log ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

Ruler linear_ruler(std::string title, double most, double least_step) {
  most = most > 0 ? std::clamp(most, 1e-12, 1e30) : 1;
  const double decade = std::pow(10, std::floor(std::log10(most / 6)));
  double step = 10 * decade;
  for (const double multiple : {5, 2, 1}) {
    if (most <= 6 * multiple * decade) step = multiple * decade;
  }
  step = std::max(step, least_step);
  const int steps = static_cast<int>(std::ceil(most / step));
  Ruler ruler{.title = std::move(title), .high = steps * step};
  for (int tick = 0; tick <= steps; ++tick)
    ruler.ticks.emplace_back(tick * step, tick_label(tick * step));
  return ruler;
}

Ruler bytes_ruler(const std::string& title, double most) {
  const auto [unit, name] = byte_unit_for(most);
  Ruler ruler = linear_ruler(fmt::format("{} ({})", title, name), most / unit);
  ruler.high *= unit;
  for (auto& tick : ruler.ticks) tick.first *= unit;
  return ruler;
}

Ruler log_ruler(const std::string& title, double least, double most, double base) {
  const auto power_of = [&](double value) {
    return std::log2(std::clamp(value, 1e-12, 1e30)) / std::log2(base);
  };
  const int first = static_cast<int>(std::floor(power_of(least)));
  const int last = std::max(static_cast<int>(std::ceil(power_of(most))), first + 1);
  Ruler ruler{title + ", log scale", std::pow(base, first), std::pow(base, last), true};
  for (int power = first; power <= last; power += (last - first) / 9 + 1)
    ruler.ticks.emplace_back(std::pow(base, power), tick_label(std::pow(base, power)));
  return ruler;
}

Ruler log_bytes_ruler(const std::string& title, double least, double most) {
  const double base = most / least > 1e6 ? 1024 : (most / least > 100 ? 32 : 4);
  Ruler ruler = log_ruler(title, least / base, most, base);
  for (auto& [value, label] : ruler.ticks) {
    const auto [unit, name] = byte_unit_for(value);
    label = value == ruler.low ? "0" : fmt::format("{:g} {}", value / unit, name);
  }
  return ruler;
}

Plot::Plot(Drawing& drawing, Ruler across, Ruler up)
    : across_(std::move(across)),
      up_(std::move(up)),
      top_(drawing.take(266) + 28),
      bottom_(top_ + 196) {
  drawing.text(12, top_ - 14, up_.title, "soft");
  for (const auto& [value, label] : up_.ticks) {
    drawing.line(left, y(value), right, y(value), "thin grid");
    drawing.text(left - 7, y(value) + 4.5, label, "end soft");
  }
  for (const auto& [value, label] : across_.ticks) {
    drawing.line(x(value), bottom_, x(value), bottom_ + 4, "thin soft");
    drawing.text(x(value), bottom_ + 18, label, "middle soft");
  }
  drawing.line(left, bottom_, right, bottom_, "thin soft");
  drawing.text((left + right) / 2, bottom_ + 35, across_.title, "middle soft");
}

}  // namespace oomlab
