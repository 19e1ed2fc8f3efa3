#include "core/axis.hpp"

#include "core/tensor.hpp"

namespace oomlab {

std::vector<std::int64_t> parse_axis(std::string_view text) {
  std::vector<std::int64_t> values;
  for (const std::string& item : split(text, ',')) {
    const std::vector<std::string> parts = split(item, ':');
    const auto number = [&](std::string_view part, std::int64_t least) {
      const std::optional<std::int64_t> value = to_integer(part);
      if (!value || *value < least || *value > max_dimension || parts.size() > 3) {
        throw InputError(
            "'{}' is not a number from 1 to {} or a rising range such as 1:64, 8:512:8 or "
            "1:1024:x2",
            item, format_count(max_dimension));
      }
      return *value;
    };
    const std::int64_t first = number(parts[0], 1);
    const std::int64_t last = parts.size() > 1 ? number(parts[1], first) : first;
    const std::string step_text = parts.size() > 2 ? parts[2] : "1";
    const bool multiplies = step_text.starts_with('x');
    const std::int64_t step = multiplies ? number(step_text.substr(1), 2) : number(step_text, 1);
    for (std::int64_t value = first; value <= last;
         value = multiplies ? value * step : value + step) {
      if (values.size() == max_axis_values) {
        throw InputError("'{}' has more than {} values; give the range a step", text,
                         format_count(max_axis_values));
      }
      values.push_back(value);
    }
  }
  return values;
}

}  // namespace oomlab
