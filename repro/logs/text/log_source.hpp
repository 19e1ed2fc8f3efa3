#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace oomlab {

using TextSink = std::function<void(std::string_view)>;

// Streams a file, or standard input for "-", through `sink`. Compression is undone. Returns what
// stopped it early, such as a cut archive; empty if all was read. Throws InputError if nothing can
// be.
std::string stream_file(const std::string& path, const TextSink& sink);

}  // namespace oomlab
