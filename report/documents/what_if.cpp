#include "report/documents/what_if.hpp"

#include "report/documents/common.hpp"

namespace oomlab {
namespace {

Json threshold_json(const LimitThreshold& threshold) {
  return {{"exact", threshold.is_exact()},
          {"bound_bytes", threshold.bound},
          {"widest_untried_bytes", threshold.widest_untried}};
}

Json fit_json(const MemoryFit& fit, const std::string& device, const WhatIf& result) {
  const SettingResult* setting = fit.setting ? &result.settings[*fit.setting] : nullptr;
  return {{"device", or_null(device)},
          {"basis", name_of(Basis::planned)},
          {"usable_bytes", fit.usable_bytes},
          {"fits_as_recorded", fit.as_recorded()},
          {"fits", setting != nullptr},
          {"setting", setting != nullptr ? Json(setting->name) : Json()},
          {"line", setting != nullptr ? Json(setting->line) : Json()},
          {"cap_bytes", or_null(fit.cap)},
          {"cap_line", or_null(fit.cap_line)},
          {"undecided", fit.is_undecided},
          {"starts_afresh", fit.starts_afresh},
          {"short_bytes", fit.short_bytes}};
}

std::string saving_text(const WhatIf& result) {
  const Bytes recorded = result.settings.front().limits.least.bytes;
  const Bytes best = result.settings[result.best].limits.least.bytes;
  if (best == recorded) return "No setting needs less memory than the recorded one.";
  return fmt::format("The best setting needs {} less than the recorded one.",
                     format_size(recorded - best));
}

std::string verdict_text(const WhatIf& result) {
  if (!result.target) return saving_text(result);
  const MemoryFit& fit = *result.target;
  std::string memory = format_size(fit.usable_bytes);
  if (!result.target_card.empty())
    memory = fmt::format("the {} usable on {}", memory, result.target_card);
  if (fit.starts_afresh && fit.setting) memory += ", its first tensors allocated afresh,";
  if (fit.as_recorded())
    return fmt::format("The run completes in {} as recorded. {}", memory, saving_text(result));
  if (fit.is_undecided) {
    return fmt::format(
        "This trace cannot tell. No setting completes in {} with the segments that were there when "
        "the recording began, but with their tensors allocated afresh one does. Record from the "
        "program's start.",
        memory);
  }
  if (fit.cap) {
    return fmt::format(
        "No setting completes in {}, but one does if the framework is held to {} bytes.", memory,
        format_count(*fit.cap));
  }
  if (fit.setting)
    return fmt::format("The run fails in {} as recorded, and completes with this setting.", memory);
  return fmt::format("No setting helps: to complete in {}, {} must go{}.", memory,
                     format_size(fit.short_bytes),
                     result.floor_bytes <= fit.usable_bytes
                         ? ""
                         : fmt::format(". The live tensors alone are {} too many",
                                       format_size(result.floor_bytes - fit.usable_bytes)));
}

std::string leak_warning(const Json& snapshot) {
  if (snapshot.is_null()) return "";
  Bytes growth = 0;
  for (const Json& device : snapshot["devices"]) {
    for (const Json& leak : device["leaks"]) growth += leak["bytes_per_step"].get<Bytes>();
  }
  if (growth == 0) return "";
  return fmt::format(
      " Memory grows by {} a step, so any setting or card only puts a failure off; `oomlab "
      "explain` names the line.",
      format_size(growth));
}

// Nothing where no setting helps, or the recorded one is as good as any.
std::vector<std::string> lines_to_paste(const WhatIf& result) {
  const std::optional<std::size_t> chosen = result.target ? result.target->setting : result.best;
  std::vector<std::string> lines;
  if (chosen.value_or(0) != 0) lines.push_back(result.settings[*chosen].line);
  if (result.target && !result.target->cap_line.empty()) lines.push_back(result.target->cap_line);
  return lines;
}

std::vector<std::string> what_if_notes(const WhatIf& result) {
  std::vector<std::string> notes;
  if (result.recorded_failures != 0) {
    notes.push_back(fmt::format(
        "{} failed in the recording, and must be served here. The run may have needed more after "
        "that, which no trace shows.",
        result.recorded_failures == 1 ? "One request"
                                      : format_count(result.recorded_failures) + " requests"));
  }
  if (result.start_bytes != 0) {
    notes.push_back(fmt::format(
        "{} was reserved before the recording began. No setting can change those segments; under a "
        "limit too small for them, their tensors are assumed to be allocated afresh, which may "
        "flatter the run. Record from the program's start to avoid both.",
        format_size(result.start_bytes)));
  }
  for (const SettingResult& setting : result.settings) {
    if (setting.needs_fraction) {
      notes.push_back(
          fmt::format("\"{}\" acts only with a memory fraction, here one that equals the limit.",
                      setting.name));
    }
  }
  if (!result.cards.empty()) {
    notes.emplace_back(
        "A card's usable memory is its own, less an assumed reserve for the CUDA context. The "
        "program is assumed to make the same requests on every card.");
  }
  return notes;
}

Table settings_table(const Json& document) {
  Table table{{{"setting"}, {"least", true}, {"safe from", true}, {"fits"}}};
  for (const Json& row : document["rows"]) {
    const auto marked = [&](const char* size, const char* proof) {
      return (is_set(row[proof], "exact") ? "" : "~") + format_size_up(row[size].get<Bytes>());
    };
    table.rows.push_back({(is_set(row, "recorded") ? "* " : "  ") + text_at(row, "setting"),
                          marked("least_bytes", "least"), marked("safe_bytes", "safe"),
                          has(row, "fits") ? (is_set(row, "fits") ? "yes" : "no") : ""});
  }
  return table;
}

std::string settings_legend(const Json& document) {
  Bytes widest = 0;
  for (const Json& row : document["rows"]) {
    for (const char* proof : {"least", "safe"})
      widest = std::max(widest, row[proof]["widest_untried_bytes"].get<Bytes>());
  }
  return "* is the recorded setting. \"least\" is the least limit that completes; from \"safe\" "
         "on, every limit does. " +
         (widest == 0 ? "All are exact."
                      : fmt::format("Those with ~ are from a sample of limits, with gaps of up to "
                                    "{}; the others are exact.",
                                    format_size(widest)));
}

Table cards_table(const Json& document) {
  Table table{{{"device"}, {"usable", true}, {"as recorded"}, {"with the best setting"}}};
  for (const Json& card : document["devices"]) {
    std::string best = is_set(card, "fits") ? "fits" : size_at(card, "short_bytes") + " short";
    if (is_set(card, "fits") && !is_set(card, "fits_as_recorded"))
      best += ": " + text_at(card, "setting");
    if (is_set(card, "undecided")) best = "the trace cannot tell";
    if (is_set(card, "fits") && is_set(card, "starts_afresh")) best += ", allocated afresh";
    if (has(card, "cap_bytes")) best += ", capped";
    table.rows.push_back({text_at(card, "device"), size_at(card, "usable_bytes"),
                          is_set(card, "fits_as_recorded") ? "fits" : "no", best});
  }
  return table;
}

}  // namespace

Json what_if_document(const WhatIf& result, const Json& snapshot) {
  Json rows = Json::array();
  for (const SettingResult& setting : result.settings) {
    rows.push_back(
        Json{{"setting", setting.name},
             {"line", setting.line},
             {"basis", name_of(Basis::planned)},
             {"recorded", rows.empty()},
             {"least_bytes", setting.limits.least.bytes},
             {"least", threshold_json(setting.limits.least)},
             {"safe_bytes", setting.limits.safe.bytes},
             {"safe", threshold_json(setting.limits.safe)},
             {"fits", result.target ? Json(bool{result.target->completes[rows.size()]}) : Json()},
             {"replays", setting.limits.replays}});
  }
  Json cards = Json::array();
  for (const CardFit& card : result.cards) cards.push_back(fit_json(card.fit, card.id, result));
  Json document = new_document("what_if");
  document.update(Json{
      {"trace", result.path},
      {"allocator", name_of(result.allocator)},
      {"basis", name_of(Basis::planned)},
      {"floor_bytes", result.floor_bytes},
      {"limit_bytes", result.target ? Json(result.target->usable_bytes) : Json()},
      {"recorded_failures", result.recorded_failures},
      {"verdict", verdict_text(result) + leak_warning(snapshot)},
      {"paste", lines_to_paste(result)},
      {"best", rows[result.best]},
      {"target", result.target ? fit_json(*result.target, result.target_card, result) : Json()},
      {"rows", rows},
      {"devices", cards},
      {"notes", what_if_notes(result)}});
  return document;
}

Page what_if_page(const Json& document) {
  Fields fields;
  fields.add("floor", size_at(document, "floor_bytes") + ", the peak of live bytes");
  fields.add("limit", size_at(document, "limit_bytes"));
  Page page{Heading{fmt::format("{} under each setting of the {} allocator (planned)",
                                text_at(document, "trace"), text_at(document, "allocator"))},
            Paragraph{text_at(document, "verdict")}};
  for (const std::string& line : texts_at(document, "paste")) page.emplace_back(Paragraph{line});
  page.insert(page.end(), {fields, settings_table(document), Paragraph{settings_legend(document)}});
  if (!document["devices"].empty()) page.emplace_back(cards_table(document));
  page.emplace_back(List{"Notes", texts_at(document, "notes")});
  return page;
}

}  // namespace oomlab
