#include "harness/survey.hpp"

#include "harness/frameworks/engine_choice.hpp"

namespace oomlab {

Pass pass_of(const Op& op) {
  if (const auto* conv = std::get_if<ConvOp>(&op)) return conv->pass;
  if (const auto* dense = std::get_if<DenseOp>(&op)) return dense->pass;
  const auto* norm = std::get_if<BatchNormOp>(&op);
  return norm != nullptr && norm->phase == BatchNormOp::Phase::backward ? Pass::backward
                                                                        : Pass::forward;
}

std::vector<OpSurvey> survey_engines(const Case& subject, Runner& runner,
                                     const SurveyProgress& progress) {
  const DeviceInfo& device = runner.info();
  const bool runs = device.kind != DeviceKind::planned;
  const Bytes room =
      saturating_subtract(subject.memory.limit.value_or(device.usable_bytes), subject.memory.held);
  const bool is_named = subject.engine && subject.engine->kind == EnginePolicy::Kind::named;
  std::vector<OpSurvey> surveys;
  for (const auto& [layer, op] : outline_of(subject, device).ops) {
    OpSurvey& survey =
        surveys.emplace_back(OpSurvey{layer, op, runs ? Basis::measured : Basis::planned});
    EngineList list = runner.engines(op, EngineScope::all);
    std::erase_if(list.engines, [&](const Engine& engine) {
      return engine.workspace_bytes > subject.workspace_limit.value_or(max_bytes) ||
             (is_named && !names_engine(subject.engine->name, engine));
    });
    if (list.outcome != Outcome::fits) {
      survey.rows.push_back({std::nullopt, {list.outcome, list.reason}});
    } else if (list.engines.empty()) {
      survey.rows.push_back({std::nullopt, {Outcome::unsupported, "no engine passes the filters"}});
    }
    for (const Engine& engine : list.engines) {
      progress(survey.rows.size(), list.engines.size());
      const Bytes needed = traffic_of(op) + engine.workspace_bytes + engine.reserve_bytes;
      EngineResult result;
      if (needed > room) {
        result = {Outcome::out_of_memory, fmt::format("needs {} with its tensors, of {}",
                                                      format_size(needed), format_size(room))};
      } else if (runs) {
        result = runner.try_engine(op, engine, device.usable_bytes, Depth::measure);
      }
      survey.rows.push_back({engine, result});
    }
  }
  return surveys;
}

}  // namespace oomlab
