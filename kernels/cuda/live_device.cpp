#include "kernels/cuda/live_device.hpp"

#include <map>
#include <tuple>

#include <nvtx3/nvToolsExt.h>

#include "kernels/cuda/card_memory.hpp"
#include "kernels/cuda/card_stopwatch.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/cuda/prepared_launch.hpp"
#include "kernels/cuda/runtime.hpp"
#include "kernels/cudnn/engine_cache.hpp"
#include "kernels/cudnn/engine_lists.hpp"
#include "kernels/cudnn/graph_engines.hpp"

namespace oomlab {
namespace {

// The libraries often report a failed allocation of their own as a general failure. With less
// than this free, that is the likely cause.
constexpr Bytes scarce_bytes = 64_MiB;

// A plan may hold a compiled kernel, so a long sweep must not keep them all. No network has this
// many distinct launches in a step.
constexpr std::size_t most_plans = 16'384;

class ProfilerRange {
 public:
  explicit ProfilerRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { nvtxRangePop(); }
};

class LiveDevice final : public Device {
 public:
  LiveDevice(int index, GpuProfile card, DeviceInfo info, Bytes reserve, Bytes others)
      : index_(index),
        card_(std::move(card)),
        others_bytes_(others),
        info_(std::move(info)),
        memory_(index),
        stream_(make_stream()),
        cudnn_(make_cudnn_handle(stream_.get())),
        cublas_(make_cublas_handle()) {
    warm_up();
    const Bytes free = free_card_bytes();
    info_.usable_bytes = saturating_subtract(free, reserve);
    info_.facts["free_bytes"] = std::to_string(free);
    info_.facts["reserve_bytes"] = std::to_string(reserve);
  }

  // Queued work may still use the plans.
  ~LiveDevice() override { drain_stream(index_, stream_.get()); }

  const DeviceInfo& info() const override { return info_; }
  Memory& memory() override { return memory_; }

  std::vector<Engine> engines(const Op& op, EngineScope scope) override {
    require_data_type(op, info_.compute_capability);
    require_scope(op, scope);
    if (const auto* conv = std::get_if<ConvOp>(&op)) {
      return conv_lists_.get(info_.id, *conv, scope, [&] { return list_engines(op, scope); });
    }
    const auto known = other_lists_.find({op, scope});
    if (known != other_lists_.end()) return known->second;
    return other_lists_[{op, scope}] = list_engines(op, scope);
  }

  void launch(const Op& op, const Engine& engine, const Buffers& buffers) override {
    select_card(index_);
    try {
      const auto known = prepared_.find(std::tie(op, engine.name));
      const bool is_first = known == prepared_.end();
      const PreparedLaunch& prepared = is_first ? prepare(op, engine.name) : known->second;
      prepared.launch(engine, buffers);
      // A faulty kernel shows only at a later call, when it is too late to name it.
      if (is_first) wait(fmt::format("finish {} with {}", describe(op), engine.name));
    } catch (const Unsupported& refusal) {
      rethrow_with_cause(refusal);
    }
  }

  void synchronize() override {
    select_card(index_);
    wait("finish the queued work");
  }

  std::unique_ptr<Stopwatch> stopwatch() override {
    return make_card_stopwatch(index_, card_, stream_.get());
  }

  Bytes process_bytes() override {
    select_card(index_);
    return saturating_subtract(card_.total_bytes, free_card_bytes() + others_bytes_);
  }

  void in_range(const std::string& name, const std::function<void()>& work) override {
    const ProfilerRange range(name);
    work();
  }

  void copy(void* to, const void* from, Bytes bytes) override {
    queue_copy(to, from, bytes, cudaMemcpyDeviceToDevice);
  }
  void copy_to_host(void* host, const void* device, Bytes bytes) override {
    queue_copy(host, device, bytes, cudaMemcpyDeviceToHost);
    wait("finish a copy");
  }
  void copy_from_host(void* device, const void* host, Bytes bytes) override {
    queue_copy(device, host, bytes, cudaMemcpyHostToDevice);
    wait("finish a copy");
  }

 private:
  CardHandles handles() const {
    return {stream_.get(), cudnn_.get(), cublas_.get(), card_.compute_capability};
  }

  void wait(std::string_view action) { check_cuda(cudaStreamSynchronize(stream_.get()), action); }

  void queue_copy(void* to, const void* from, Bytes bytes, cudaMemcpyKind direction) {
    select_card(index_);
    check_cuda(cudaMemcpyAsync(to, from, bytes, direction, stream_.get()), "copy");
  }

  // Loads what any first launch loads, and shows that this build has code for the card.
  void warm_up() {
    void* scratch = nullptr;
    check_cuda(cudaMalloc(&scratch, tensor_alignment), "allocate");
    const Owned<void*, cudaFree> owned(scratch);
    Buffers buffers;
    buffers[Slot::y] = scratch;
    make_own_plan(FillOp{.count = 1}, 0, stream_.get())->launch(buffers);
    wait("run a first kernel");
  }

  std::vector<Engine> list_engines(const Op& op, EngineScope scope) {
    select_card(index_);
    try {
      return std::visit(
          Overloaded{
              [&](const ConvOp& conv) {
                return scope == EngineScope::legacy ? legacy_conv_engines(conv, handles())
                                                    : conv_engines(conv, scope, {cudnn_.get()});
              },
              [&](const TransposeOp& moved) { return transpose_engines(moved, scope, handles()); },
              [&](const BatchNormOp& norm) { return batch_norm_engines(norm, scope, handles()); },
              [&](const DenseOp& dense) { return dense_engines(dense, scope, handles()); },
              [&](const auto&) { return ranked({own_kernel_engine()}, scope); }},
          op);
    } catch (const Unsupported& refusal) {
      rethrow_with_cause(refusal);
    }
  }

  const PreparedLaunch& prepare(const Op& op, const std::string& engine) {
    require_data_type(op, info_.compute_capability);
    // Queued work must not be blamed on this engine, nor lose its plan.
    wait("finish the queued work");
    if (prepared_.size() >= most_plans) prepared_.clear();
    return prepared_.try_emplace({op, engine}, op, engine, handles()).first->second;
  }

  // A library's refusal may only be the symptom of a ruined context or a full card.
  [[noreturn]] void rethrow_with_cause(const Unsupported& refusal) {
    const cudaError_t status = cudaStreamSynchronize(stream_.get());
    check_cuda(status, fmt::format("go on after \"{}\"", refusal.what()));
    clear_last_cuda_error();
    if (dynamic_cast<const LibraryFailure*>(&refusal) != nullptr) {
      if (const Bytes free = free_card_bytes(); free < scarce_bytes) {
        throw LibraryOutOfMemory("{}, with only {} free", refusal.what(), format_size(free));
      }
    }
    throw;
  }

  int index_;
  GpuProfile card_;
  Bytes others_bytes_;  // what other processes held at opening
  DeviceInfo info_;
  CudaMemory memory_;
  // In this order, so that plans go before the handles and those before the stream.
  Stream stream_;
  CudnnHandle cudnn_;
  CublasHandle cublas_;
  std::map<std::tuple<Op, std::string>, PreparedLaunch, std::less<>> prepared_;
  EngineCache conv_lists_;
  std::map<std::pair<Op, EngineScope>, std::vector<Engine>> other_lists_;
};

}  // namespace

std::unique_ptr<Device> make_live_device(int index, const GpuProfile& card, DeviceInfo info,
                                         Bytes reserve, Bytes others) {
  return std::make_unique<LiveDevice>(index, card, std::move(info), reserve, others);
}

}  // namespace oomlab
