#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "cli/common/output.hpp"
#include "cli/common/work.hpp"
#include "jobs/journal.hpp"
#include "report/shards.hpp"

namespace oomlab {

// --format and -o, with --resume and --shard.
struct LongRunFlags : Output {
  bool resumes = false;
  std::optional<Shard> shard;

  void add_to(CLI::App& command);
};

// Work whose finished points go to a journal beside the output, until the result is whole.
class LongRun {
 public:
  // With --shard, `work` is left with only that shard's points.
  LongRun(Work& work, const CLI::App& command, const LongRunFlags& flags);

  // Set if --resume has found the whole result, so that nothing is left to do.
  std::optional<ExitStatus> earlier_status() const { return earlier_status_; }

  // As Work::rows, but a point that an earlier run finished is not run again.
  Json rows(const Work::MakeRows& make_rows);
  // Writes the result. `more` has the document's keys that follow its rows.
  ExitStatus finish(Json rows, const Json& more = Json::object());

 private:
  void open_journal(const std::string& path);
  void take_record(const Json& record);
  void check_earlier_result();
  bool take_whole_result(const Json& result);
  void require_same_device(const DeviceInfo& device, const std::string& path) const;
  void require_same_run(const Json& earlier, const std::string& path) const;
  std::vector<Json> rows_of_point(std::size_t index, const Work::MakeRows& make_rows,
                                  Runner& runner, Progress& progress);

  Work& work_;
  const LongRunFlags& flags_;
  std::string kind_;
  Json identity_;  // the keys `run` and `shard`
  std::optional<Journal> journal_;
  std::optional<ExitStatus> earlier_status_;
  std::mutex header_mutex_;
  bool has_header_ = false;
  std::map<std::size_t, std::vector<Json>> finished_;
  std::map<std::string, std::string> earlier_devices_;
};

}  // namespace oomlab
