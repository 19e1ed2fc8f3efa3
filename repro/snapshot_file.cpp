#include "repro/snapshot_file.hpp"

#include <array>

#include <fcntl.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "io/files.hpp"
#include "io/pickle.hpp"
#include "repro/logs/text/log_source.hpp"

namespace oomlab {
namespace {

// The sink's way to stop a stream.
struct SeenEnough {};

// Standard input can be read only once, so it is looked at in place.
bool input_is_pickle() {
  std::array<char, 8> first{};
  ssize_t count = ::pread(STDIN_FILENO, first.data(), first.size(), 0);
  if (std::array<int, 2> ends{}; count < 0 && ::pipe(ends.data()) == 0) {
    const Descriptor reading(ends[0]), writing(ends[1]);
    if (::tee(STDIN_FILENO, writing.get(), first.size(), 0) > 0)
      count = ::read(reading.get(), first.data(), first.size());
  }
  return count > 0 && looks_like_pickle({first.data(), static_cast<std::size_t>(count)});
}

}  // namespace

std::optional<Snapshot> read_if_snapshot(const std::string& path) {
  std::error_code not_a_file;
  const Bytes size = std::filesystem::file_size(path, not_a_file);
  if (path == "-" ? !input_is_pickle() : !!not_a_file) return std::nullopt;
  std::string bytes;
  try {
    const std::string problem = stream_file(path, [&](std::string_view block) {
      if (bytes.empty() && !looks_like_pickle(block)) throw SeenEnough{};
      const Bytes least = std::max<Bytes>(bytes.size() + block.size(), not_a_file ? 0 : size);
      if (least >= max_pickle_bytes) {
        throw InputError(
            "{}: larger than the limit of {} for a snapshot; record fewer entries "
            "(`max_entries`)",
            path, format_size(max_pickle_bytes));
      }
      bytes.reserve(least);
      bytes += block;
    });
    if (bytes.empty()) return std::nullopt;
    if (!problem.empty()) throw InputError("cannot read all of {}: {}", path, problem);
  } catch (const SeenEnough&) {
    return std::nullopt;
  }
  return parse_snapshot(bytes, path);
}

}  // namespace oomlab
