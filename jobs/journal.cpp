#include "jobs/journal.hpp"

#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "report/result_file.hpp"

namespace oomlab {

Journal::Journal(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (file_.get() < 0) throw InputError("cannot write {}: {}", path_, std::strerror(errno));
  // Some cluster file systems have no locks, and a run must work there too.
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw InputError("another oomlab is writing {}", path_);
  const std::string text = read_file(path_, max_result_bytes);
  has_records_ = !text.empty();
  const auto bound_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth <= 32;
  };
  for (auto end = text.find('\n'); end != std::string::npos; end = text.find('\n', end + 1)) {
    Json record = Json::parse(text.substr(whole_bytes_, end - whole_bytes_), bound_depth, false);
    if (!record.is_object()) break;
    earlier_.push_back(std::move(record));
    whole_bytes_ = end + 1;
  }
}

Journal::~Journal() {
  if (!has_records_) ::unlink(path_.c_str());
}

std::string Journal::set_aside() {
  std::string other = keep_copy(path_);
  earlier_.clear();
  whole_bytes_ = 0;
  has_records_ = false;
  return other;
}

void Journal::append(const Json& record, bool is_synced) {
  const std::string line = record.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
  const std::scoped_lock lock(mutex_);
  // Cutting first removes what a torn write has left.
  const auto end = static_cast<off_t>(whole_bytes_);
  if (::ftruncate(file_.get(), end) != 0 || ::lseek(file_.get(), end, SEEK_SET) != end ||
      !file_.write_all(line) || (is_synced && ::fdatasync(file_.get()) != 0)) {
    throw InputError("cannot write {}: {}; --resume goes on from the rows that it has", path_,
                     std::strerror(errno));
  }
  whole_bytes_ += line.size();
  has_records_ = true;
}

}  // namespace oomlab
