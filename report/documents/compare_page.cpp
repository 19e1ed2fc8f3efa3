#include <fmt/ranges.h>

#include "core/text.hpp"
#include "report/documents/compare.hpp"

namespace oomlab {

namespace {

std::string compared_figure(const std::string& key, const Json& change, const char* side) {
  if (!has(change, side)) return "none";
  if (key.ends_with("_bytes") && change[side].is_number()) return size_at(change, side);
  if (change[side].is_number_float())
    return number_at(change, side) + (key == "time_ms" ? " ms" : "");
  // An engine's knobs would not fit the table.
  return key == "chosen" ? split(text_at(change, side) + "{", '{').front() : text_at(change, side);
}

std::string figure_name(const std::string& key) {
  return key.ends_with("_bytes") ? key.substr(0, key.rfind('_')) : key;
}

Fields changes_of_context(const Json& document) {
  Fields fields;
  for (const Json& change : document["context_changes"]) {
    const std::string what = text_at(change, "what");
    // A library's version says more than its path, and the copy's rate stands for all ceilings.
    if (what.ends_with("_path") || what == "product_tflops") continue;
    fields.add(figure_name(what), compared_figure(what, change, "old") + " -> " +
                                      compared_figure(what, change, "new"));
  }
  return fields;
}

std::string point_name(const Json& point, const std::vector<std::string>& keys) {
  std::vector<std::string> words;
  for (const std::string& key : keys) {
    if (!has(point, key.c_str())) continue;
    words.push_back((key == "batch" ? "batch " : "") + compared_figure(key, point, key.c_str()));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

std::string verdict_words(const std::string& verdict) {
  if (verdict == "too_noisy") return "too noisy to tell";
  if (verdict == "unknown") return "cannot tell";
  return verdict == "other" ? "" : verdict;
}

void note_unmatched(const Json& points, const std::vector<std::string>& keys,
                    const std::string& file, List& notes) {
  constexpr std::size_t most_named = 6;
  if (points.empty()) return;
  std::vector<std::string> names;
  for (const Json& point : points) {
    if (names.size() < most_named) names.push_back(point_name(point, keys));
  }
  if (points.size() > most_named)
    names.push_back(fmt::format("and {} more", points.size() - most_named));
  notes.items.push_back(fmt::format("Only in {}: {}.", file, fmt::join(names, "; ")));
}

}  // namespace

Page compare_page(const Json& document) {
  constexpr std::size_t most_shown = 40;
  const std::vector<std::string> keys = texts_at(document, "keys");
  Table table{{{"point"}, {"figure"}, {"old", true}, {"new", true}, {"change", true}, {""}}};
  List notes{"Notes", texts_at(document, "notes")};
  std::vector<Json> rows = document["rows"];
  std::ranges::stable_partition(rows, [](const Json& row) { return is_set(row, "regression"); });
  std::size_t changed = 0;
  for (const Json& row : rows) {
    for (const auto& [key, change] : row["changes"].items()) {
      const std::string verdict = text_at(change, "verdict");
      if (verdict == "same" || ++changed > most_shown) continue;
      const std::string before = compared_figure(key, change, "old");
      const std::string after = compared_figure(key, change, "new");
      table.rows.push_back(
          {point_name(row, keys), figure_name(key), before, after,
           has(change, "change") ? fmt::format("{:+.1f}%", 100 * change["change"].get<double>())
                                 : "",
           key == "chosen" && before == after ? "other knobs" : verdict_words(verdict)});
      if (verdict == "unknown")
        notes.add_once("cannot tell: a search was capped, or stopped early.");
    }
  }
  if (changed > most_shown)
    notes.items.push_back(
        fmt::format("{} more changes are in --format json.", changed - most_shown));
  note_unmatched(document["only_old"], keys, text_at(document, "old"), notes);
  note_unmatched(document["only_new"], keys, text_at(document, "new"), notes);
  return {Heading{fmt::format("{} against {}", text_at(document, "new"), text_at(document, "old"))},
          changes_of_context(document),
          Paragraph{fmt::format("Of {} row{} in both, {} regressed by more than {}.{}", rows.size(),
                                rows.size() == 1 ? "" : "s", text_at(document, "regressions"),
                                percent_at(document, "threshold"),
                                changed == 0 ? " All figures are the same within that." : "")},
          table, notes};
}

}  // namespace oomlab
