#include "kernels/cudnn/graph_engines.hpp"

#include <algorithm>
#include <set>

#include "kernels/cudnn/conv_graph.hpp"
#include "kernels/cudnn/engine_lists.hpp"
#include "kernels/cudnn/norm_graph.hpp"

namespace oomlab {
namespace {

std::vector<Engine> without_down_converting(std::vector<Engine> engines) {
  std::erase_if(engines,
                [](const Engine& engine) { return engine.has(EngineNote::down_convert_inputs); });
  return engines;
}

std::vector<Engine> heuristics_engines(const OpGraph& graph) {
  std::vector<Engine> engines;
  append_new_engines(engines, graph.heuristic(CUDNN_HEUR_MODE_A));
  append_new_engines(engines, graph.heuristic(CUDNN_HEUR_MODE_FALLBACK));
  return engines;
}

std::vector<Engine> first_choice(const OpGraph& graph) {
  // The best may down-convert, so look further only as far as is needed.
  for (const std::size_t most : {1, 4, 16}) {
    std::vector<Engine> best = without_down_converting(graph.heuristic(CUDNN_HEUR_MODE_A, most));
    if (!best.empty()) return best;
  }
  return without_down_converting(heuristics_engines(graph));
}

// The offered engines, the rest of both heuristics, then each other engine with its default knobs.
std::vector<Engine> every_engine(const OpGraph& graph) {
  std::vector<Engine> suggested = heuristics_engines(graph);
  std::vector<Engine> engines = ranked(without_down_converting(suggested), EngineScope::all);
  append_new_engines(engines, std::move(suggested));
  append_new_engines(engines, graph.heuristic(CUDNN_HEUR_MODE_B));

  std::set<std::int64_t> listed;
  for (const Engine& engine : engines) listed.insert(EngineChoice::parse(engine.name).index);
  for (std::int64_t index = 0, count = graph.engine_count(); index < count; ++index) {
    if (listed.contains(index)) continue;
    if (const auto config = graph.try_configure({index})) engines.push_back(config->describe());
  }
  return engines;
}

// An empty list comes without a reason, so ask the most general engine for its own.
[[noreturn]] void explain_empty_list(const ConvOp& op, const OpGraph& graph) {
  std::string reason = "its heuristics offer none";
  const Bytes sample = std::max(element_count(op.input), element_count(op.output())) / op.input[0];
  if (sample >= Bytes{1} << 31) {
    reason = fmt::format("one sample has {} elements, too many for 32-bit indices",
                         format_count(sample));
  } else {
    try {
      graph.configure({0});
    } catch (const Unsupported& refusal) {
      reason = refusal.what();
    }
  }
  throw Unsupported("cuDNN has no engine for {} of {} in {} {}: {}", describe(op),
                    format_shape(op.input), name_of(op.dtype), name_of(op.layout), reason);
}

}  // namespace

std::vector<Engine> conv_engines(const ConvOp& op, EngineScope scope, const CudnnTarget& target) {
  const OpGraph graph = conv_graph(op, target);
  std::vector<Engine> engines;
  switch (scope) {
    case EngineScope::first:
      engines = ranked(first_choice(graph), scope);
      break;
    case EngineScope::fallback:
      append_new_engines(engines,
                         without_down_converting(graph.heuristic(CUDNN_HEUR_MODE_FALLBACK)));
      if (!engines.empty() || !first_choice(graph).empty()) return engines;
      break;
    case EngineScope::offered:
      engines = ranked(without_down_converting(heuristics_engines(graph)), scope);
      break;
    case EngineScope::all:
      engines = every_engine(graph);
      break;
    case EngineScope::legacy:
      throw Unsupported(
          "cuDNN lists its legacy algorithms only on a card; use --device cuda:N, or leave out "
          "--api legacy");
  }
  if (engines.empty()) explain_empty_list(op, graph);
  return engines;
}

std::vector<Engine> norm_graph_engines(const BatchNormOp& op, const CudnnTarget& target) {
  try {
    std::vector<Engine> engines = every_engine(norm_graph(op, target));
    for (Engine& engine : engines) engine.rank.reset();
    return engines;
  } catch (const LibraryFailure&) {
    throw;
  } catch (const Unsupported&) {
    return {};
  }
}

}  // namespace oomlab
