#include "harness/engine_bench.hpp"

#include "harness/ledger.hpp"

namespace oomlab {

class EngineBench::Buffer {
 public:
  Buffer(Allocator& allocator, const Block& block) : allocator_(allocator), block_(block) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { allocator_.release(block_); }

  void* pointer() const { return reinterpret_cast<void*>(allocator_.address_of(block_)); }

 private:
  Allocator& allocator_;
  Block block_;
};

EngineBench::EngineBench(Device& device, Op op, Bytes limit)
    : device_(device), op_(std::move(op)), allocator_(device.memory(), limit) {}

std::shared_ptr<EngineBench::Buffer> EngineBench::allocate(std::string_view what, Bytes bytes) {
  const std::optional<Block> block = allocator_.allocate(std::max<Bytes>(bytes, 1));
  if (!block) {
    throw OutOfMemory({{std::string(what), Role::workspace, {}, bytes},
                       allocator_.refuser(),
                       allocator_.in_use()});
  }
  device_.memory().touch(allocator_.address_of(*block), bytes);
  return std::make_shared<Buffer>(allocator_, *block);
}

void EngineBench::prepare() {
  tensors_.clear();
  for (const Operand& operand : operands_of(op_)) {
    buffers_[operand.slot] =
        tensors_.emplace_back(allocate(name_of(operand.slot), operand.bytes()))->pointer();
    if (operand.is_output) continue;
    fill_on_device(device_,
                   {operand.dtype, element_count(operand.shape), tensors_.size(),
                    operand.slot == Slot::variance ? 0.5F : -1.0F, 1},
                   buffers_[operand.slot]);
  }
  const auto* norm = std::get_if<BatchNormOp>(&op_);
  if (norm != nullptr && norm->phase == BatchNormOp::Phase::backward)
    run_training_pass(*norm, buffers_);
  if (OutputCheck::is_possible(device_, op_)) check_.emplace(device_, op_, buffers_);
  is_prepared_ = true;
}

// The backward pass reads statistics and a reserve that belong to its x. Its outputs lend their
// room.
void EngineBench::run_training_pass(BatchNormOp op, Buffers buffers) {
  op.phase = BatchNormOp::Phase::training;
  const Engine engine = device_.engines(op, EngineScope::first).front();
  const auto workspace = allocate("workspace", engine.workspace_bytes);
  buffers_[Slot::reserve] =
      tensors_.emplace_back(allocate("reserve", engine.reserve_bytes))->pointer();
  buffers[Slot::reserve] = buffers_[Slot::reserve];
  buffers[Slot::workspace] = workspace->pointer();
  buffers[Slot::y] = buffers[Slot::dx];
  buffers[Slot::bias] = buffers[Slot::scale];
  buffers[Slot::mean] = buffers[Slot::dscale];
  buffers[Slot::variance] = buffers[Slot::dbias];
  device_.launch(op, engine, buffers);
  device_.synchronize();
}

EngineResult EngineBench::run(const Engine& engine, Depth depth) {
  if (!is_prepared_) prepare();
  Buffers buffers = buffers_;
  const auto workspace = allocate("workspace", engine.workspace_bytes);
  const auto reserve =
      allocate("reserve", buffers[Slot::reserve] == nullptr ? engine.reserve_bytes : 0);
  if (engine.workspace_bytes != 0) buffers[Slot::workspace] = workspace->pointer();
  if (buffers[Slot::reserve] == nullptr) buffers[Slot::reserve] = reserve->pointer();
  if (check_) check_->spoil_outputs();
  const auto launch = [&] { device_.launch(op_, engine, buffers); };
  launch();
  device_.synchronize();
  if (const auto mismatch = check_ ? check_->mismatch(engine) : std::nullopt) {
    return {Outcome::wrong_result, *mismatch};
  }
  EngineResult result{.checked = check_.has_value()};
  if (depth == Depth::measure) result.timing = measure(device_, launch);
  return result;
}

EngineResult EngineBench::try_engine(const Engine& engine, Depth depth) {
  try {
    return run(engine, depth);
  } catch (const OutOfMemory& error) {
    return {Outcome::out_of_memory, error.what()};
  } catch (const LibraryOutOfMemory& error) {
    return {Outcome::out_of_memory, error.what()};
  } catch (const Unsupported& error) {
    return {Outcome::unsupported, error.what()};
  }
}

}  // namespace oomlab
