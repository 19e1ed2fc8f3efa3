#include "kernels/cudnn/engine_choice.hpp"

#include "core/errors.hpp"
#include "core/text.hpp"

namespace oomlab {

std::string EngineChoice::name() const {
  std::string settings;
  for (const auto& [knob, value] : knobs) {
    settings += fmt::format("{}k{}={}", settings.empty() ? "" : ",", knob, value);
  }
  return fmt::format("eng{}{{{}}}", index, settings);
}

EngineChoice EngineChoice::parse(const std::string& name) {
  const auto number_after = [&](std::size_t mark) {
    const std::size_t end = name.find_first_of("{=,}", mark + 1);
    return to_integer(std::string_view(name).substr(mark + 1, end - mark - 1)).value_or(0);
  };
  EngineChoice choice;
  if (is_meant_by(name)) choice.index = number_after(2);
  for (std::size_t at = name.find('k'); at != std::string::npos; at = name.find('k', at + 1)) {
    choice.knobs[static_cast<int>(number_after(at))] = number_after(name.find('=', at));
  }
  if (choice.name() != name) throw Unsupported("'{}' is not the name of a cuDNN engine", name);
  return choice;
}

}  // namespace oomlab
