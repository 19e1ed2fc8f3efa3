#include "kernels/cpu/engine_lists.hpp"

#include <algorithm>

#include "kernels/cpu/onednn_version.hpp"

namespace oomlab {
namespace {

EngineFamilies all_families(const Op& op) {
  return std::visit(
      [&](const auto& held) -> EngineFamilies {
        if constexpr (requires { families_of(held); }) {
          return families_of(held);
        } else {
          return {{EngineFamily::Use::direct, [held](const EngineVisitor& visitor) {
                     visitor(Engine{.name = "loops"}, [&] { return runner_of(held); });
                   }}};
        }
      },
      op);
}

enum class Speed { fast, unrolling, reference };

Speed speed_of(const Op& op, const Engine& engine) {
  if (engine.has(EngineNote::reference_code)) return Speed::reference;
  const auto* conv = std::get_if<ConvOp>(&op);
  const bool unrolls = conv != nullptr && engine.name.starts_with("gemm") && !gemm_suits(*conv);
  return unrolls ? Speed::unrolling : Speed::fast;
}

bool lists(const std::vector<Engine>& engines, const Engine& engine) {
  return std::ranges::find(engines, engine.name, &Engine::name) != engines.end();
}

std::optional<Engine> best_of(const EngineFamily& family) {
  std::optional<Engine> best;
  family.visit([&](const Engine& engine, const auto& /*prepare*/) {
    best = engine;
    return false;
  });
  return best;
}

// Engines of one speed keep their order.
void rank_by_speed(std::vector<Engine>& engines, const Op& op) {
  const auto number = [&] {
    int rank = 0;
    for (Engine& engine : engines) engine.rank = ++rank;
  };
  number();
  std::ranges::sort(engines, {}, [&](const Engine& engine) {
    return std::pair(speed_of(op, engine), *engine.rank);
  });
  number();
}

void append_unlisted(std::vector<Engine>& engines, const EngineFamilies& families) {
  for (const EngineFamily& family : families) {
    family.visit([&](const Engine& engine, const auto& /*prepare*/) {
      if (!lists(engines, engine)) engines.push_back(engine);
      return true;
    });
  }
}

}  // namespace

std::vector<Engine> list_cpu_engines(const Op& op, EngineScope scope) {
  const EngineFamilies families = all_families(op);
  std::vector<Engine> engines;
  for (const EngineFamily& family : families) {
    if (family.use == EngineFamily::Use::extra) continue;
    const std::optional<Engine> best = best_of(family);
    if (!best) continue;
    if (!lists(engines, *best)) engines.push_back(*best);
    if (scope == EngineScope::first && speed_of(op, *best) == Speed::fast) break;
    if (scope == EngineScope::fallback && family.use == EngineFamily::Use::direct) {
      return {*std::ranges::find(engines, best->name, &Engine::name)};
    }
  }
  if (engines.empty()) {
    throw Unsupported("oneDNN {} has no {} {} for this shape on this CPU ({})", onednn_version(),
                      name_of(dtype_of(op)), describe(op), onednn_isa());
  }
  if (scope == EngineScope::fallback) return {};

  rank_by_speed(engines, op);
  if (scope == EngineScope::first) engines.resize(1);
  if (scope == EngineScope::all) append_unlisted(engines, families);
  return engines;
}

Runner prepare_cpu_engine(const Op& op, const Engine& engine) {
  Runner runner;
  for (const EngineFamily& family : all_families(op)) {
    family.visit([&](const Engine& found, const auto& prepare) {
      if (found.name == engine.name && found.workspace_bytes == engine.workspace_bytes) {
        runner = prepare();
      }
      return !runner;
    });
    if (runner) return runner;
  }
  throw Unsupported("the CPU has no engine {} with {} bytes of workspace for this {}", engine.name,
                    engine.workspace_bytes, describe(op));
}

}  // namespace oomlab
