#include <algorithm>
#include <filesystem>
#include <map>

#include "cli/common/case_flags.hpp"
#include "cli/common/output.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "io/files.hpp"
#include "jobs/slurm.hpp"
#include "report/shards.hpp"

namespace oomlab {
namespace {

std::vector<std::string> parse_gres_types(std::string_view list) {
  std::vector<std::string> types;
  for (const std::string& type : split(list, ',')) {
    if (type.empty() || type.starts_with('.') ||
        lower(type).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.+-") !=
            std::string::npos) {
      throw InputError("'{}' is no GPU type; `sinfo -o %G` lists a cluster's", type);
    }
    add_once(types, type);
  }
  return types;
}

// A slip is found here, and not by every task after its wait in the queue. Returns whether the
// command names its devices.
bool check_submitted_command(const std::vector<std::string>& words) {
  const std::map<std::string, Action (*)(CLI::App&)> shardable{
      {"algos", define_algos}, {"bisect", define_bisect}, {"sweep", define_sweep}};
  if (!shardable.contains(words.front()))
    throw InputError("submit runs sweep, algos or bisect, and not '{}'", words.front());
  CLI::App command;
  const Action owns_flags = shardable.at(words.front())(command);
  try {
    command.parse(std::vector<std::string>(words.rbegin(), words.rend() - 1));
  } catch (const CLI::ParseError& error) {
    throw InputError("{}: {}", words.front(), error.what());
  }
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() == 0) continue;
    if (option->check_lname("command"))
      throw InputError("--command is one search, which has no shards; run it with sbatch or srun");
    if (option->get_group() == "Output")
      throw InputError("leave out {}: each task writes a shard, for `merge`", option->get_name());
    if (!option->get_positional()) continue;
    const std::string& input = option->results().front();
    if (input == "-") throw InputError("a task cannot read standard input; save it as a file");
    if (std::filesystem::path(input).has_extension()) open_input(input);
  }
  return command.count("--device") > 0;
}

std::string send_job_array(const JobArray& array, bool resumes, bool is_dry) {
  std::vector<std::int64_t> tasks = array.missing_shards();
  const std::string folder = shell_quote(array.folder.string());
  if (tasks.empty()) return fmt::format("# Every shard is whole: oomlab merge {}\n", folder);
  if (is_dry) return array.script(tasks);
  if (resumes) {
    const std::vector<std::int64_t> queued = array.queued_shards();
    std::erase_if(tasks, [&](std::int64_t task) { return std::ranges::count(queued, task) > 0; });
    if (tasks.empty()) return fmt::format("What {} lacks is still in the queue.\n", folder);
  }
  return fmt::format("Job {} runs shards {} of {}. Afterwards:\n  oomlab merge {}\n",
                     array.submit(tasks), ranges_text(tasks), array.shards, folder);
}

}  // namespace

Action define_submit(CLI::App& command) {
  struct Flags {
    JobArray array;
    std::string folder;
    std::vector<std::string> gpus{""};
    bool resumes = false;
    bool is_dry = false;
  };
  const auto flags = std::make_shared<Flags>();
  command.add_option("COMMAND", flags->array.arguments, "After --: sweep, algos or bisect")
      ->type_name("")
      ->required();
  command.add_option("--folder", flags->folder, "For the shards and logs; all nodes must see it")
      ->type_name("DIR")
      ->required();
  add_parsed(command, "--shards", "N", flags->array.shards, parse_count,
             "Tasks in each array (default 1)");
  add_parsed(command, "--gpu", "LIST", flags->gpus, parse_gres_types,
             "Slurm's GPU types; an array for each");
  command
      .add_option("--sbatch", flags->array.sbatch_options, "As in --sbatch=--time=30; repeatable")
      ->type_name("OPTION")
      ->allow_extra_args(false);
  command.add_flag("--resume", flags->resumes, "Send only the shards that are missing");
  command.add_flag("--dry-run", flags->is_dry, "Print the scripts, and send nothing");
  command.footer(R"(Examples:
  oomlab submit --folder runs --gpu a100,h100 -- algos deepbench
  oomlab submit --folder plans --shards 4 --dry-run -- bisect unet)");
  return [flags](const std::string& /*command_line*/) {
    JobArray common = flags->array;
    if (common.shards > max_shards) throw InputError("--shards: at most {}", max_shards);
    if (flags->folder.empty()) throw InputError("--folder: the name is empty");
    for (const std::string& option : common.sbatch_options) {
      if (!option.starts_with('-') || contains(option, "\n"))
        throw InputError("--sbatch: '{}' is not one option, such as --time=30", option);
    }
    if (!check_submitted_command(common.arguments) && !flags->gpus.front().empty())
      common.arguments.insert(common.arguments.end(), {"--device", "cuda:0"});
    std::vector<JobArray> arrays;
    for (const std::string& gpu : flags->gpus) {
      JobArray& array = arrays.emplace_back(common);
      array.gpu = gpu;
      // By way of the parent, so that "runs" and "runs/" are one folder to the queue.
      array.folder = std::filesystem::weakly_canonical(std::filesystem::absolute(flags->folder) /
                                                       gpu / "job.sh")
                         .parent_path();
      array.check_folder(flags->resumes);
    }
    for (const JobArray& array : arrays)
      Output().write_text(send_job_array(array, flags->resumes, flags->is_dry));
    return exit_done;
  };
}

}  // namespace oomlab
