#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace oomlab {

// One command, as a Slurm job array with a task for each shard.
struct JobArray {
  std::vector<std::string> arguments;  // oomlab's, from the command's name on
  std::int64_t shards = 1;
  std::string gpu;               // a GRES type; empty asks for no GPU
  std::filesystem::path folder;  // absolute; it takes the script, the shards and their logs
  std::vector<std::string> sbatch_options;

  // Throws InputError if the folder has another submission, or has any and this is no resumption.
  void check_folder(bool resumes) const;
  // The shards without a whole result, or with one in which a device failed.
  std::vector<std::int64_t> missing_shards() const;
  // The shards that Slurm is running, or has yet to start.
  std::vector<std::int64_t> queued_shards() const;

  std::string script(const std::vector<std::int64_t>& tasks) const;
  // Returns the job's id.
  std::string submit(const std::vector<std::int64_t>& tasks) const;
};

}  // namespace oomlab
