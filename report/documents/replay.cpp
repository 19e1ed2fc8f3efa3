#include "report/documents/documents.hpp"

namespace oomlab {

Json replay_document(const Replay& replay, AllocatorKind allocator) {
  const Bytes limit = replay.trace.settings.limit_bytes;
  Json document = new_document("replay");
  document.update(Json{{"trace", replay.trace.path},
                       {"allocator", name_of(allocator)},
                       {"basis", name_of(Basis::planned)},
                       {"limit_bytes", limit == 0 ? Json() : Json(limit)},
                       {"peak_bytes", replay.peak_bytes},
                       {"reserved_bytes", replay.reserved_bytes},
                       {"failures", replay.failures},
                       {"compared", replay.compared},
                       {"differing_lines", replay.differences},
                       {"rows", Json::array()}});
  for (const TraceEvent& event : replay.trace.events) {
    const std::optional<Block>& block = event.block;
    const std::optional<std::int64_t> number = to_integer(event.id);
    document["rows"].push_back({{"event", name_of(event.kind)},
                                {"id", number ? Json(*number) : Json(event.id)},
                                {"bytes", event.bytes},
                                {"region", block ? Json(block->region) : Json()},
                                {"offset", block ? Json(block->offset) : Json()},
                                {"allocated_bytes", block ? Json(block->size) : Json()}});
  }
  return document;
}

Page replay_page(const Json& document) {
  constexpr std::size_t most_shown = 40;
  const Json& rows = document["rows"];
  const Json& differing = document["differing_lines"];
  Fields fields;
  fields.add("events", format_count(rows.size()));
  fields.add("failed", count_at(document, "failures"));
  fields.add("limit", size_at(document, "limit_bytes"));
  fields.add("peak in use", size_at(document, "peak_bytes"));
  fields.add("peak reserved", size_at(document, "reserved_bytes"));
  if (document["compared"] != 0) {
    fields.add(
        "as recorded",
        differing.empty()
            ? fmt::format("all {} rows that state a result", count_at(document, "compared"))
            : fmt::format("all but {} of {} rows; the first to differ is line {}", differing.size(),
                          count_at(document, "compared"), differing[0].dump()));
  }
  Page page{Heading{fmt::format("{} through the {} allocator (planned)", text_at(document, "trace"),
                                text_at(document, "allocator"))},
            fields};
  if (rows.size() > most_shown) {
    page.emplace_back(Paragraph{"--format csv gives each placement."});
    return page;
  }
  Table table{{{"event"},
               {"id", true},
               {"bytes", true},
               {"region", true},
               {"offset", true},
               {"allocated", true}}};
  for (const Json& row : rows) {
    table.rows.push_back({text_at(row, "event"), text_at(row, "id"), count_at(row, "bytes"),
                          text_at(row, "region"), count_at(row, "offset"),
                          count_at(row, "allocated_bytes")});
  }
  page.emplace_back(std::move(table));
  return page;
}

}  // namespace oomlab
