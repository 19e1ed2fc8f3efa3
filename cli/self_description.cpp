#include "cli/self_description.hpp"

#include <fmt/ranges.h>

#include "core/text.hpp"

namespace oomlab {
namespace {

std::string roff_text(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    escaped += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string(1, letter);
    if (letter == '\n') escaped += "\\&";
  }
  return escaped;
}

std::vector<const CLI::App*> commands_of(const CLI::App& app) { return app.get_subcommands({}); }

}  // namespace

std::string manual_page(const CLI::App& app) {
  std::string page = fmt::format(".TH OOMLAB 1 \"\" \"oomlab " OOMLAB_VERSION
                                 "\"\n.SH NAME\noomlab \\- {}\n.SH SYNOPSIS\n.B oomlab\n.I "
                                 "COMMAND\n[\\fIFLAG\\fR...]\n.SH COMMANDS\n",
                                 roff_text(app.get_description()));
  for (const CLI::App* command : commands_of(app)) {
    page +=
        fmt::format(".SS {}\n{}.\n", command->get_name(), roff_text(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      if (option->check_lname("help") || option->get_group().empty()) continue;
      const bool has_value = !option->get_positional() && option->get_expected_max() > 0;
      page += fmt::format(".TP\n\\fB{}\\fR {}\n{}\n", roff_text(option->get_name()),
                          has_value ? roff_text(option->get_type_name()) : "",
                          roff_text(option->get_description()));
    }
    page += fmt::format(".PP\n.nf\n{}\n.fi\n", roff_text(command->get_footer()));
  }
  return page +
         ".SH EXIT STATUS\n0 done; 1 a negative answer; 2 bad usage or input; 3 a device or "
         "library failed.\n.SH SEE ALSO\nThe manual and examples in share/doc/oomlab, under the "
         "prefix of "
         "this installation.\n";
}

std::string bash_completion(const CLI::App& app) {
  std::vector<std::string> names;
  std::string cases;
  for (const CLI::App* command : commands_of(app)) {
    cases += fmt::format("    {}) words='", names.emplace_back(command->get_name()));
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& flag : option->get_lnames()) cases += fmt::format(" --{}", flag);
    }
    cases += "' ;;\n";
  }
  return fmt::format(R"(_oomlab() {{
  local typed=${{COMP_WORDS[COMP_CWORD]}} words=
  [[ $typed == -* ]] && case ${{COMP_WORDS[1]}} in
{}  esac
  ((COMP_CWORD == 1)) && words='{} --help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}}
complete -o default -F _oomlab oomlab
)",
                     cases, fmt::join(names, " "));
}

}  // namespace oomlab
