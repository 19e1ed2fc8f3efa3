#include <algorithm>
#include <set>

#include "report/documents/documents.hpp"

namespace oomlab {
namespace {

Json launches_json(const Trial& trial) {
  Json launches = Json::array();
  for (const Launch& launch : trial.launches) {
    launches.push_back({{"layer", launch.layer},
                        {"op", launch.op},
                        {"engine", launch.engine.name},
                        {"workspace_bytes", launch.engine.workspace_bytes},
                        {"notes", notes_json(launch.engine)},
                        {"time_ms", launch.timing ? Json(launch.timing->median_ms) : Json()},
                        {"hot_ms", launch.timing ? Json(launch.timing->hot_ms) : Json()}});
  }
  return launches;
}

Json warnings_of(const Trial& trial) {
  std::set<std::string> warnings;
  for (const Launch& launch : trial.launches) {
    if (launch.engine.has(EngineNote::reference_code)) {
      warnings.insert(fmt::format("{} runs on {}, an unoptimised implementation", launch.op,
                                  launch.engine.name));
    }
    if (launch.engine.has(EngineNote::size_assumed)) {
      warnings.insert(
          fmt::format("the workspace of {} is assumed; only a live card can state it", launch.op));
    }
  }
  return warnings;
}

std::string remark_on(const Json& row) {
  if (has(row, "failed")) return "no room for " + text_at(row["failed"], "tensor");
  return is_set(row, "fits") ? "" : text_at(row, "status");
}

}  // namespace

Json sweep_row(const Case& subject, const DeviceInfo& device, const Trial& trial,
               const Ceilings& ceilings) {
  const Outline outline = outline_of(subject, device);
  const auto if_fits = [&](Bytes bytes) { return trial.fits() ? Json(bytes) : Json(); };
  Json roles = Json::object();
  for (const std::string& role : all_names<Role>()) {
    roles[role] = if_fits(trial.peak_by_role[static_cast<std::size_t>(parse_name<Role>(role))]);
  }
  Json row = new_row(subject, device, trial.basis);
  row.update(Json{{"batch", subject.batch},
                  {"fits", trial.fits()},
                  {"status", name_of(trial.outcome)},
                  {"reason", or_null(trial.reason)},
                  {"limit_bytes", subject.memory.limit.value_or(device.usable_bytes)},
                  {"peak_bytes", if_fits(trial.peak_bytes)},
                  {"reserved_bytes", if_fits(trial.reserved_bytes)},
                  {"tensor_bytes", outline.tensor_bytes},
                  {"activation_bytes", outline.activation_bytes},
                  {"parameter_bytes", outline.parameter_bytes},
                  {"workspace_bytes", if_fits(trial.workspace_bytes)},
                  {"process_bytes", or_null(trial.process_bytes)},
                  {"overhead_bytes", or_null(trial.overhead_bytes)},
                  {"samples_per_s", nullptr},
                  {"checked", trial.checked},
                  {"notes", warnings_of(trial)},
                  {"peak_by_role", roles},
                  {"launches", launches_json(trial)}});
  if (trial.failed) row["failed"] = failure_json(*trial.failed);
  double flops = 0;
  Bytes traffic = 0;
  double floor_ms = 0;
  for (const Launch& launch : trial.launches) {
    flops += launch.flops;
    traffic = checked_add(traffic, launch.traffic_bytes);
    floor_ms += ceilings.floor_ms(launch.flops, launch.traffic_bytes, launch.engine);
  }
  set_timing(row, trial.timing, flops, traffic,
             flops > 0 && ceilings.flops_per_s == 0 ? 0 : floor_ms);
  if (trial.timing && depends_on_batch(subject)) {
    row["samples_per_s"] = static_cast<double>(subject.batch) * 1000 / trial.timing->median_ms;
  }
  return row;
}

Page sweep_page(const Json& document) {
  Page page;
  List notes{"Notes", context_notes(document)};
  for (const std::vector<Json>& rows :
       group_rows(document["rows"], {"case", "device", "basis", "layout", "dtype", "pass",
                                     "engine_policy", "workspace_limit_bytes"})) {
    page.emplace_back(
        Heading{fmt::format("{}, limit {}", row_title(rows[0]), size_at(rows[0], "limit_bytes"))});
    Table memory{{{"batch", true},
                  {"fits"},
                  {"tensors", true},
                  {"workspace", true},
                  {"peak", true},
                  {"overhead", true},
                  {""}}};
    Table speed{{{"batch", true},
                 {"ms", true},
                 {"quartiles", true},
                 {"noise", true},
                 {"n", true},
                 {"hot ms", true},
                 {"samples/s", true},
                 {"TFLOP/s", true},
                 {"GB/s", true},
                 {"roof", true}}};
    for (const Json& row : rows) {
      memory.rows.push_back(
          {text_at(row, "batch"), is_set(row, "fits") ? "yes" : (has(row, "failed") ? "no" : "-"),
           size_at(row, "tensor_bytes"), size_at(row, "workspace_bytes"),
           size_at(row, "peak_bytes"), is_set(row, "fits") ? size_at(row, "overhead_bytes") : "",
           remark_on(row)});
      for (const std::string& text : texts_at(row, "notes")) notes.add_once(text);
      if (has(row, "reason") && !has(row, "failed"))
        notes.add_once(text_at(row, "status") + ": " + text_at(row, "reason"));
      if (!has(row, "time_ms")) continue;
      speed.rows.push_back(
          {text_at(row, "batch"), number_at(row, "time_ms"),
           number_at(row, "q1_ms") + "-" + number_at(row, "q3_ms"), percent_at(row, "noise"),
           text_at(row, "samples"), number_at(row, "hot_ms"), number_at(row, "samples_per_s"),
           number_at(row, "tflops"), number_at(row, "gb_per_s"), percent_at(row, "ceiling_share")});
      notes.add_once(
          "ms is the median of n cold samples. roof is the share of the measured ceiling. overhead "
          "is what the process held outside the allocator.");
      if (is_set(row, "checked"))
        notes.add_once("Timed results were checked against the f64 reference.");
      for (const std::string& text : timing_warnings(row)) notes.add_once(text);
    }
    page.emplace_back(std::move(memory));
    page.emplace_back(std::move(speed));
  }
  page.emplace_back(std::move(notes));
  return page;
}

}  // namespace oomlab
