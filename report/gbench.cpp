#include "report/render.hpp"

namespace oomlab {
namespace {

// The device is left out where there is only one, so that two cards' files can be compared.
std::string benchmark_name(const Json& row, bool with_device) {
  std::string name = text_at(row, "case");
  if (with_device) name += "/" + text_at(row, "device");
  for (const char* key : {"layer", "layout", "dtype", has(row, "pass") ? "pass" : "mode",
                          has(row, "engine") ? "engine" : "engine_policy"}) {
    if (has(row, key)) name += "/" + text_at(row, key);
  }
  if (has(row, "workspace_limit_bytes"))
    name += "/workspace_limit:" + text_at(row, "workspace_limit_bytes");
  return name + "/batch:" + text_at(row, "batch");
}

}  // namespace

Json as_google_benchmark(const Json& document) {
  Json benchmarks = Json::array();
  const Json rows = document.value("rows", Json::array());
  for (const Json& row : rows) {
    if (!has(row, "time_ms")) continue;
    const std::string name = benchmark_name(row, document["context"]["devices"].size() > 1);
    // Only the device's time is known, and the compare tool wants both.
    Json entry{{"name", name},
               {"family_index", benchmarks.size()},
               {"per_family_instance_index", 0},
               {"run_name", name},
               {"run_type", "iteration"},
               {"repetitions", 1},
               {"repetition_index", 0},
               {"threads", 1},
               {"iterations", std::max(row["samples"].get<int>(), 1)},
               {"real_time", row["time_ms"].get<double>() * 1000},
               {"cpu_time", row["time_ms"].get<double>() * 1000},
               {"time_unit", "us"}};
    for (const char* counter : {"workspace_bytes", "peak_bytes", "noise", "tflops", "gb_per_s"}) {
      if (has(row, counter)) entry[counter] = row[counter];
    }
    benchmarks.push_back(std::move(entry));
  }
  if (benchmarks.empty()) {
    throw InputError(
        "--format gbench holds times, and this result has none: use sweep or algos on cpu or "
        "cuda:N");
  }
  return {{"schema", result_schema}, {"context", document["context"]}, {"benchmarks", benchmarks}};
}

}  // namespace oomlab
