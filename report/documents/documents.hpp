#pragma once

#include "harness/bisect.hpp"
#include "harness/memory/trace.hpp"
#include "harness/memory/what_if.hpp"
#include "harness/selftest.hpp"
#include "harness/snapshot/analysis.hpp"
#include "harness/survey.hpp"
#include "kernels/modules.hpp"
#include "report/documents/network.hpp"
#include "report/json.hpp"
#include "report/page.hpp"
#include "repro/incident.hpp"
#include "repro/reproduce.hpp"

// Each command's result as JSON, and the page that shows that JSON to a person.

namespace oomlab {

// The versions, hardware and command that a result came from.
struct RunContext {
  std::string command;
  std::vector<DeviceInfo> devices;
  std::vector<std::string> notes;  // what a reader must know to read the rows rightly
  std::map<std::string, std::map<DType, Ceilings>> ceilings;  // by device
};

Json new_document(std::string_view kind);
Json new_document(std::string_view kind, const RunContext& context);
Json rows_document(std::string_view kind, const RunContext& context, Json rows);

// The keys that every row has.
Json new_row(const Case& subject, const DeviceInfo& device, Basis basis);
Json step_point_json(const StepPoint& point);
Json failure_json(const Failure& failure);
// Sets a row's times and rates; null where there is no timing. `floor_ms` is the roofline's.
void set_timing(Json& row, const std::optional<Timing>& timing, double flops, Bytes traffic,
                double floor_ms);
// What a reader must know about a row's timing.
std::vector<std::string> timing_warnings(const Json& row);
Json notes_json(const Engine& engine);
// "f32 forward, engine fit"
std::string setting_text(const Json& row);
// "keras-conv2d on t4 (planned), nchw f32 forward"
std::string row_title(const Json& row);
std::string failure_text(const Json& failure);
// The context's notes and the devices' caveats.
std::vector<std::string> context_notes(const Json& document);

using Explainable = std::variant<Log, SnapshotAnalysis>;
Json explain_document(const std::vector<Explainable>& inputs,
                      const std::optional<GpuProfile>& card = std::nullopt);
Page explain_page(const Json& document);

// A suite's document has these as rows. One case's has the keys at its top.
Json repro_row(const Reproduction& result, const DeviceInfo& device);
Page repro_page(const Json& document);

std::vector<Json> algos_rows(const Case& subject, const DeviceInfo& device, const OpSurvey& survey,
                             const Ceilings& ceilings);
Page algos_page(const Json& document);

Json sweep_row(const Case& subject, const DeviceInfo& device, const Trial& trial,
               const Ceilings& ceilings);
// The keys in which the rows of one series of batches agree.
const std::vector<const char*>& sweep_series_keys();
// Sets `knee_batch` on every row: the smallest batch with 95% of its series' best throughput.
void name_knees(Json& rows);
Page sweep_page(const Json& document);

Json bisect_row(const Case& subject, const DeviceInfo& device, const Bisection& result);
// Sets `best_layout` on every row.
void name_best_layouts(Json& rows);
// "120", "~120" if not exact, "96 (120)" with gaps
std::string batch_cell(const Json& row);
Page bisect_page(const Json& document);

// `device` is null for a replay on no device. The rows are added apart, since there may be millions
// and a page shows only a few.
Json replay_document(const Replay& replay, const DeviceInfo* device = nullptr);
void add_replay_rows(const Trace& trace, Json& document);
inline constexpr std::size_t most_replay_rows_shown = 40;
Page replay_page(const Json& document);

// `snapshot` is what the trace's snapshot says by itself, if it came from one.
Json what_if_document(const WhatIf& result, const Json& snapshot = {});
Page what_if_page(const Json& document);

Json devices_document(const std::vector<GpuProfile>& models, const std::vector<LocalGpu>& local,
                      const RunContext& context);
Page devices_page(const Json& document);

Json selftest_document(const std::vector<SelfCheck>& checks, const RunContext& context);
Page selftest_page(const Json& document);

}  // namespace oomlab
