#include "report/render.hpp"

#include <map>

#include "report/documents/algos.hpp"
#include "report/documents/bisect.hpp"
#include "report/documents/compare.hpp"
#include "report/documents/devices.hpp"
#include "report/documents/explain.hpp"
#include "report/documents/replay.hpp"
#include "report/documents/repro.hpp"
#include "report/documents/selftest.hpp"
#include "report/documents/sweep.hpp"
#include "report/documents/what_if.hpp"

namespace oomlab {

Page page_of(const Json& document) {
  static const std::map<std::string, Page (*)(const Json&)> views{
      {"explain", explain_page}, {"repro", repro_page},       {"algos", algos_page},
      {"sweep", sweep_page},     {"bisect", bisect_page},     {"replay", replay_page},
      {"devices", devices_page}, {"selftest", selftest_page}, {"what_if", what_if_page},
      {"compare", compare_page}};
  return views.at(text_at(document, "kind"))(document);
}

namespace {

Json rows_of(const Json& document) {
  for (const char* key : {"rows", "incidents"}) {
    if (document.contains(key)) return document[key];
  }
  Json row = document;
  for (const char* key : {"schema", "kind", "context", "case", "peak_by_role"}) row.erase(key);
  return Json::array({row});
}

}  // namespace

std::string render(const Json& document, Format format, std::size_t width) {
  switch (format) {
    case Format::json:
      return document.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
    case Format::gbench:
      return render(as_google_benchmark(document), Format::json);
    case Format::csv:
      return rows_as_csv(rows_of(document));
    case Format::markdown:
      return page_as_markdown(page_of(document));
    default:
      return page_as_text(page_of(document), width);
  }
}

}  // namespace oomlab
