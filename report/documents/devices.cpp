#include "report/documents/devices.hpp"

#include "report/documents/common.hpp"

namespace oomlab {

Json devices_document(const std::vector<GpuProfile>& models, const std::vector<LocalGpu>& local,
                      const RunContext& context) {
  Json rows = Json::array();
  for (const LocalGpu& gpu : local) {
    Json processes = Json::array();
    for (const GpuProcess& process : gpu.processes) {
      processes.push_back({{"pid", process.pid},
                           {"name", or_null(process.name)},
                           {"bytes", or_null(process.bytes)},
                           {"computes", process.computes}});
    }
    rows.push_back({{"device", fmt::format("cuda:{}", gpu.index)},
                    {"basis", name_of(Basis::measured)},
                    {"name", gpu.name},
                    {"compute_capability", format_compute_capability(gpu.compute_capability)},
                    {"total_bytes", gpu.total_bytes},
                    {"free_bytes", or_null(gpu.free_bytes)},
                    {"processes", processes}});
  }
  for (const GpuProfile& model : models) {
    rows.push_back({{"device", model.id},
                    {"basis", name_of(Basis::planned)},
                    {"name", model.name},
                    {"compute_capability", format_compute_capability(model.compute_capability)},
                    {"total_bytes", model.total_bytes},
                    {"reserve_bytes", model.reserve_bytes},
                    {"usable_bytes", model.usable_bytes()},
                    {"assumed", model.assumed}});
  }
  return rows_document("devices", context, rows);
}

Page devices_page(const Json& document) {
  Table local{{{"device"}, {"name"}, {"capability", true}, {"memory", true}, {"free", true}}};
  Table processes{{{"device"}, {"pid", true}, {"holds", true}, {"kind"}, {"process"}}};
  Table models{{{"model"}, {"name"}, {"capability", true}, {"memory", true}, {"usable", true}}};
  for (const Json& row : document["rows"]) {
    const bool is_local = row.contains("processes");
    (is_local ? local : models)
        .rows.push_back({text_at(row, "device"), text_at(row, "name"),
                         text_at(row, "compute_capability"), size_at(row, "total_bytes"),
                         size_at(row, is_local ? "free_bytes" : "usable_bytes")});
    for (const Json& process : row.value("processes", Json::array())) {
      processes.rows.push_back(
          {text_at(row, "device"), text_at(process, "pid"), size_at(process, "bytes"),
           is_set(process, "computes") ? "compute" : "graphics", text_at(process, "name")});
    }
  }
  return {Heading{local.rows.empty() ? "No GPU in this machine; --device cpu runs for real."
                                     : "GPUs in this machine"},
          local,
          processes,
          Heading{"Models that can be planned for"},
          models,
          List{"Notes", context_notes(document)}};
}

}  // namespace oomlab
