#include "report/html/report.hpp"

#include "cli/command.hpp"
#include "cli/common/output.hpp"
#include "io/files.hpp"
#include "report/result_file.hpp"

namespace oomlab {

Action define_report(CLI::App& command) {
  struct Flags {
    std::vector<std::string> paths;
    std::string page_path;
  };
  const auto flags = std::make_shared<Flags>();
  command.add_option("FILE", flags->paths, "Results, as -o NAME.json writes them")
      ->type_name("")
      ->required();
  command.add_option("-o,--output", flags->page_path, "Write the page here; - is stdout")
      ->type_name("FILE.html")
      ->required();
  command.footer(R"(Examples:
  oomlab explain train.log -o why.json
  oomlab sweep resnet50 --batch 32:256:x2 --device t4 -o sweep.json
  oomlab report why.json sweep.json -o report.html)");
  return [flags](const std::string& /*command_line*/) {
    // With `-o *.json` the shell would make a result the page.
    if (lower(flags->page_path).ends_with(".json"))
      throw InputError("-o names the page, such as report.html, not {}", flags->page_path);
    if (flags->page_path != "-") check_writable(flags->page_path);
    std::vector<NamedResult> results;
    results.reserve(flags->paths.size());
    for (const std::string& path : flags->paths) results.push_back({path, read_result(path)});
    const std::string page = html_report(results);
    if (flags->page_path == "-") {
      Output().write_text(page);
    } else {
      write_file(flags->page_path, page);
    }
    return exit_done;
  };
}

}  // namespace oomlab
