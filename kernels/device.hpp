#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/op.hpp"
#include "kernels/memory.hpp"
#include "kernels/stopwatch.hpp"

namespace oomlab {

enum class DeviceKind { planned, cpu, cuda };
constexpr Spelling spelling_of(DeviceKind) { return {"kind of device", "planned cpu cuda"}; }

struct DeviceInfo {
  std::string id;    // as --device spells it: "t4", "cpu", "cuda:0"
  std::string name;  // "Tesla T4"
  DeviceKind kind = DeviceKind::planned;
  int compute_capability = 0;  // 86 for 8.6; 0 on the CPU
  Bytes total_bytes = 0;
  Bytes usable_bytes = 0;                    // what a case may take: the default limit
  std::string caveat;                        // why this device's figures need care, if they do
  std::map<std::string, std::string> facts;  // versions, library paths, threads: for the context
};

enum class EngineNote {
  tensor_core,  // with f32 data this is TF32
  down_convert_inputs,
  reduced_precision_reduction,
  fft,
  winograd,
  nondeterministic,
  runtime_compilation,
  reference_code,  // an unoptimised fallback, such as oneDNN's "ref:"
  size_assumed,    // the workspace is a framework's fixed figure, not the library's answer
};
constexpr Spelling spelling_of(EngineNote) {
  return {"engine note",
          "tensor_core down_convert_inputs reduced_precision_reduction fft winograd "
          "nondeterministic runtime_compilation reference_code size_assumed"};
}

// One way to compute an op.
struct Engine {
  std::string name;  // unique among the op's engines: "eng48{k2=2,k6=2}", "jit:avx512_core"
  Bytes workspace_bytes = 0;
  Bytes reserve_bytes = 0;
  std::optional<int> rank;  // 1 is the library's first choice; nullopt if no heuristic offers it
  std::vector<EngineNote> notes;

  bool has(EngineNote note) const;
};

// How much of the list to work out. Later scopes cost more. Only `all` holds engines that
// down-convert their inputs, which every framework leaves out.
enum class EngineScope {
  first,     // offered[0] alone
  fallback,  // a part of `offered` that is cheap to ask for and needs little workspace; no ranks
  offered,   // best first: cuDNN's mode A, then its fallback list
  all,       // `offered`, then every other engine that supports the op
  legacy,    // the classic convolution algorithms, such as IMPLICIT_GEMM; only on a live card
};

// Has memory, lists the engines for an op, and runs one. Not thread-safe, but two devices may be
// used from two threads.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual Memory& memory() = 0;

  // Cached by op. Throws Unsupported, with the reason, if the op has no engine at all; only the
  // `fallback` list may be empty.
  virtual std::vector<Engine> engines(const Op& op, EngineScope scope) = 0;

  // The rest is for devices that run; a planned one throws DeviceError.

  // Queues the op. The first launch of an (op, engine) prepares and caches its plan; later ones
  // neither allocate nor synchronise. Throws Unsupported if a listed engine refuses after all,
  // and LibraryOutOfMemory.
  virtual void launch(const Op& op, const Engine& engine, const Buffers& buffers) = 0;
  virtual void synchronize() = 0;

  virtual std::unique_ptr<Stopwatch> stopwatch() = 0;

  // What this process holds by the driver's account, or its resident size on the CPU.
  virtual Bytes process_bytes() = 0;

  // Runs `work` inside a range of this name, for a profiler.
  virtual void in_range(const std::string& /*name*/, const std::function<void()>& work) { work(); }

  // Queues the device's fastest plain copy, which sets the ceiling for bandwidth.
  virtual void copy(void* to, const void* from, Bytes bytes) = 0;

  // Both wait for queued work and for the copy.
  virtual void copy_to_host(void* host, const void* device, Bytes bytes) = 0;
  virtual void copy_from_host(void* device, const void* host, Bytes bytes) = 0;
};

}  // namespace oomlab
