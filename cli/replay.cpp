#include "cli/output.hpp"
#include "io/files.hpp"
#include "report/documents/documents.hpp"

namespace oomlab {

Action define_replay(CLI::App& command) {
  struct Flags {
    std::string path;
    AllocatorKind allocator = AllocatorKind::bfc;
    std::optional<Bytes> limit;
    Output output;
  };
  const auto flags = std::make_shared<Flags>();
  command.add_option("TRACE", flags->path, "A CSV trace, or - for standard input")
      ->required()
      ->type_name("");
  add_parsed(command, "--allocator", "NAME", flags->allocator, parse_name<AllocatorKind>,
             "bfc (TensorFlow's, the default) or plain");
  add_parsed(command, "--limit", "SIZE", flags->limit, parse_size, "In place of the trace's limit");
  flags->output.add_flags(command);
  command.footer(R"(Examples:
  oomlab replay examples/fragmentation.csv --allocator bfc
  oomlab replay trace.csv --limit 4GiB --format csv)");
  return [flags](const std::string& /*command_line*/) {
    Trace trace = parse_trace(read_file(flags->path, max_trace_bytes), flags->path);
    if (flags->limit) set_limit(trace, *flags->limit);
    const Replay replay = replay_trace(std::move(trace), flags->allocator);
    if (flags->output.format() == Format::csv) {
      flags->output.write_text(trace_csv(replay.trace));
    } else {
      flags->output.write(replay_document(replay, flags->allocator));
    }
    return exit_done;
  };
}

}  // namespace oomlab
