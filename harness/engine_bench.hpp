#pragma once

#include <memory>
#include <optional>

#include "harness/output_check.hpp"
#include "harness/trial.hpp"

namespace oomlab {

struct EngineResult {
  Outcome outcome = Outcome::fits;
  std::string reason;
  bool checked = false;
  std::optional<Timing> timing;
};

// An op's tensors on a device that runs, on which one engine after another is checked and timed.
class EngineBench {
 public:
  // `limit` covers the tensors and each engine's workspace.
  EngineBench(Device& device, Op op, Bytes limit);

  const Op& op() const { return op_; }
  Bytes limit() const { return allocator_.limit(); }
  EngineResult try_engine(const Engine& engine, Depth depth);

 private:
  class Buffer;
  std::shared_ptr<Buffer> allocate(std::string_view what, Bytes bytes);
  void prepare();
  void run_training_pass(BatchNormOp op, Buffers buffers);
  EngineResult run(const Engine& engine, Depth depth);

  Device& device_;
  Op op_;
  PlainAllocator allocator_;
  std::vector<std::shared_ptr<Buffer>> tensors_;
  Buffers buffers_;
  std::optional<OutputCheck> check_;
  bool is_prepared_ = false;
};

}  // namespace oomlab
