#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "harness/ledger.hpp"

namespace oomlab {

struct Allocation {
  Request request;
  DType dtype;
  Block block;
  void* pointer;
};

// Released when its last copy goes, as a framework's tensors are. Null stands for no bytes.
using Tensor = std::shared_ptr<const Allocation>;
using Bindings = std::vector<std::pair<Slot, Tensor>>;

class WrongResult : public Error {
 public:
  using Error::Error;
};

// What a framework calls to take a step. It must outlive its tensors.
class Executor {
 public:
  // `device` may be null at Depth::tensors. Steps go into `outline` if there is one.
  Executor(Ledger& ledger, Device* device, Depth depth, const TimingRules& rules, Trial& trial,
           Outline* outline)
      : ledger_(ledger),
        device_(device),
        depth_(depth),
        rules_(rules),
        trial_(trial),
        outline_(outline) {}

  Depth depth() const { return depth_; }
  bool runs() const { return depth_ >= Depth::run; }
  bool remembers_transients() const { return ledger_.allocator().remembers_transients(); }

  Bytes largest_available() const { return ledger_.allocator().largest_available(); }
  void empty_cache() { ledger_.empty_cache(); }

  // Later tensors and launches belong to this layer.
  void enter(const PlacedLayer& layer) { layer_ = &layer; }

  // These throw OutOfMemory.
  Tensor allocate(std::string_view name, Role role, const Shape& shape, DType dtype);
  Tensor allocate_bytes(std::string_view name, Role role, Bytes bytes, const Shape& shape = {});
  // Nullopt if it is refused.
  std::optional<Tensor> try_allocate(std::string_view name, Role role, Bytes bytes);

  // Gives a tensor the values that the rest of a program would have, outside the timed step.
  void fill(const Tensor& tensor, float low, float high);
  FillOp next_fill(const Tensor& tensor, float low, float high);

  std::vector<Engine> engines(const Op& op, EngineScope scope);

  // A launch of the step: recorded, and checked and timed as the depth asks.
  void launch(const Op& op, const Engine& engine, const Bindings& bindings);
  // A launch outside the step, to prepare its inputs or to try an engine.
  void launch_aside(const Op& op, const Engine& engine, const Bindings& bindings);
  double time_aside(const Op& op, const Engine& engine, const Bindings& bindings);

  // Says that `op` is the current layer's own, not a copy around it.
  void mark_layer_op(const Op& op);

 private:
  Request request_for(std::string_view name, Role role, const Shape& shape, Bytes bytes) const;
  std::optional<Tensor> place(const Request& request, DType dtype);
  Tensor place_or_fail(const Request& request, DType dtype);
  std::optional<Timing> execute(const Op& op, const Engine& engine, const Bindings& bindings);

  void note_process_memory();

  Ledger& ledger_;
  Device* device_;
  Depth depth_;
  TimingRules rules_;
  Trial& trial_;
  Outline* outline_;
  const PlacedLayer* layer_ = nullptr;
  std::uint64_t seed_ = 0;
};

}  // namespace oomlab
