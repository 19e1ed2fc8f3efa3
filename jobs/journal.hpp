#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "io/files.hpp"
#include "report/json.hpp"

namespace oomlab {

// A file of JSON objects, one to a line, that only grows. One process has it at a time, and any
// thread may append. A journal with no record is removed with this object.
class Journal {
 public:
  // Reads what an earlier run left, up to the first line that is torn or damaged.
  explicit Journal(std::string path);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  const std::string& path() const { return path_; }
  const std::vector<Json>& earlier_records() const { return earlier_; }

  // Moves the earlier records to a new file, and returns its path.
  std::string set_aside();
  // Every record outlives a killed process. A synced one also outlives a power cut.
  void append(const Json& record, bool is_synced);
  // The result is whole, so the records are needed no more.
  void discard() { has_records_ = false; }

 private:
  std::string path_;
  Descriptor file_;
  std::vector<Json> earlier_;
  Bytes whole_bytes_ = 0;
  bool has_records_ = false;
  std::mutex mutex_;
};

}  // namespace oomlab
