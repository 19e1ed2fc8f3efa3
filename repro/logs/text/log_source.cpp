#include "repro/logs/text/log_source.hpp"

#include <memory>
#include <new>

#include <archive.h>

#include "core/errors.hpp"
#include "io/files.hpp"

namespace oomlab {

std::string stream_file(const std::string& path, const TextSink& sink) {
  const Descriptor file = open_input(path);
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  if (!reader) throw std::bad_alloc();
  const auto cause = [&] {
    const char* text = archive_error_string(reader.get());
    return std::string(text == nullptr ? "the compressed data is cut or damaged" : text);
  };
  for (const auto enable : {archive_read_support_filter_gzip, archive_read_support_filter_zstd,
                            archive_read_support_filter_xz, archive_read_support_filter_bzip2,
                            archive_read_support_format_raw, archive_read_support_format_empty}) {
    if (enable(reader.get()) < ARCHIVE_WARN) throw InputError("cannot read {}: {}", path, cause());
  }
  archive_entry* entry = nullptr;
  int status = archive_read_open_fd(reader.get(), file.get(), 128_KiB);
  if (status == ARCHIVE_OK) status = archive_read_next_header(reader.get(), &entry);
  if (status < ARCHIVE_WARN) throw InputError("cannot read {}: {}", path, cause());
  while (status == ARCHIVE_OK) {
    const void* block = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    status = archive_read_data_block(reader.get(), &block, &size, &offset);
    if (status == ARCHIVE_OK) sink({static_cast<const char*>(block), size});
  }
  return status == ARCHIVE_EOF ? "" : cause();
}

}  // namespace oomlab
