#include "kernels/cuda/live_device.hpp"

#include <algorithm>

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include "kernels/cuda/card_memory.hpp"
#include "kernels/cuda/card_stopwatch.hpp"
#include "kernels/cuda/cards.hpp"
#include "kernels/cuda/plan.hpp"
#include "kernels/cuda/runtime.hpp"
#include "kernels/cudnn/engine_cache.hpp"
#include "kernels/cudnn/engine_lists.hpp"
#include "kernels/cudnn/libraries.hpp"

namespace oomlab {
namespace {

using CudnnHandle = Owned<cudnnHandle_t, cudnnDestroy>;
using CublasHandle = Owned<cublasLtHandle_t, cublasLtDestroy>;

// The libraries often report a failed allocation of their own as a general failure. With less
// than this free, that is the likely cause.
constexpr Bytes scarce_bytes = 64_MiB;

// A plan may hold a compiled kernel, so a long sweep must not keep them all. No network has this
// many distinct launches in a step.
constexpr std::size_t most_plans = 16'384;

CudnnHandle make_cudnn_handle(cudaStream_t stream) {
  cudnnHandle_t created = nullptr;
  check_cudnn(cudnnCreate(&created), "start");
  CudnnHandle handle(created);
  check_cudnn(cudnnSetStream(created, stream), "use the stream");
  return handle;
}

CublasHandle make_cublas_handle() {
  cublasLtHandle_t created = nullptr;
  check_cublas(cublasLtCreate(&created), "start");
  return CublasHandle(created);
}

std::string cuda_version_from(cudaError_t (*query)(int*)) {
  int version = 0;
  check_cuda(query(&version), "read its version");
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

class ProfilerRange {
 public:
  explicit ProfilerRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { nvtxRangePop(); }
};

// A plan with the operands that each launch must bring.
struct PreparedLaunch {
  std::unique_ptr<Plan> plan;
  std::vector<Operand> operands;

  // The libraries take any pointer, and a bad one would ruin the context.
  void check(const Engine& engine, const Buffers& buffers) const {
    const auto require = [&](Slot slot, Bytes alignment) {
      const auto address = reinterpret_cast<Address>(buffers[slot]);
      if (address == 0 || address % alignment != 0) {
        throw Unsupported("{} needs its {} at an address that is a multiple of {}, not at {:#x}",
                          engine.name, name_of(slot), alignment, address);
      }
    };
    const auto require_room = [&](Slot slot, Bytes needed, Bytes given) {
      if (needed > given) {
        throw Unsupported("{} needs {} bytes of {} on this card, and was given {}", engine.name,
                          format_count(needed), name_of(slot), format_count(given));
      }
      if (needed != 0) require(slot, tensor_alignment);
    };
    for (const Operand& operand : operands) {
      if (std::ranges::count(operand.shape, 0) != 0) continue;
      require(operand.slot, std::max(plan->alignment, size_of(operand.dtype)));
    }
    require_room(Slot::workspace, plan->workspace_bytes, engine.workspace_bytes);
    require_room(Slot::reserve, plan->reserve_bytes, engine.reserve_bytes);
  }
};

class LiveDevice final : public Device {
 public:
  // The card must be claimed.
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
      prepared.check(engine, buffers);
      prepared.plan->launch(buffers);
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
    std::unique_ptr<Plan> plan = std::visit(
        [&](const auto& held) -> std::unique_ptr<Plan> {
          if constexpr (requires { make_plan(held, engine, handles()); }) {
            return make_plan(held, engine, handles());
          } else {
            return make_own_plan(op, 0, stream_.get());
          }
        },
        op);
    return prepared_[{op, engine}] = {std::move(plan), operands_of(op)};
  }

  // A library's refusal may only be the symptom of a ruined context or a full card.
  [[noreturn]] void rethrow_with_cause(const Unsupported& refusal) {
    const cudaError_t status = cudaStreamSynchronize(stream_.get());
    if (status != cudaSuccess)
      check_cuda(status, fmt::format("go on after \"{}\"", refusal.what()));
    static_cast<void>(cudaGetLastError());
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

std::unique_ptr<Device> open_claimed(int index, const GpuProfile& card, const CardClaim& claim,
                                     Bytes reserve) {
  DeviceInfo info{.id = fmt::format("cuda:{}", index),
                  .name = card.name,
                  .kind = DeviceKind::cuda,
                  .compute_capability = card.compute_capability,
                  .total_bytes = card.total_bytes,
                  .caveat = claim.caveat,
                  .facts = load_cudnn()};
  for (const char* part : {"ops", "cnn"}) load_cudnn_part(part);
  info.facts["cuda_runtime"] = cuda_version_from(cudaRuntimeGetVersion);
  info.facts["cuda_runtime_path"] = library_path_of(reinterpret_cast<const void*>(&cudaMalloc));
  info.facts["cuda_driver_api"] = cuda_version_from(cudaDriverGetVersion);
  info.facts["cublaslt"] = std::to_string(cublasLtGetVersion());
  info.facts["cublaslt_path"] = library_path_of(reinterpret_cast<const void*>(&cublasLtMatmul));
  info.facts["pci_bus_id"] = claim.pci_bus_id;
  info.facts["driver"] = claim.driver_version.empty() ? "unknown" : claim.driver_version;
  info.facts["sm_clock_mhz"] = std::to_string(card.sm_clock_mhz);
  info.facts["memory_clock_mhz"] = std::to_string(card.memory_clock_mhz);
  const std::optional<Bytes> others = claim.other_processes_bytes;
  info.facts["other_processes_bytes"] = others ? std::to_string(*others) : "unknown";
  // Figures that a stand-in for the libraries made up must never pass for a card's.
  if (const void* notice = ::dlsym(RTLD_DEFAULT, "oomlab_test_double")) {
    info.facts["test_double"] = static_cast<const char*>(notice);
  }
  return std::make_unique<LiveDevice>(index, card, std::move(info), reserve, others.value_or(0));
}

// Whatever stops a card from opening is the device's failure, not an outcome of some case.
template <typename Open>
auto opening(int index, const Open& open) {
  try {
    return open();
  } catch (const DeviceError&) {
    throw;
  } catch (const Error& error) {
    throw DeviceError("cannot open cuda:{}: {}", index, error.what());
  }
}

}  // namespace

std::unique_ptr<Device> make_live_device(int index, const LiveOptions& options) {
  return opening(index, [&] {
    const GpuProfile card = read_card_profile(index);
    return open_claimed(index, card, claim_card(index, options.force),
                        options.reserve.value_or(default_live_reserve));
  });
}

GpuProfile capture_card(int index) {
  return opening(index, [&] {
    GpuProfile card = read_card_profile(index);
    // On a card that others use, the measure would be wrong and a context might harm them.
    if (!is_card_idle(index)) return card;
    const Bytes usable = open_claimed(index, card, claim_card(index, false), default_live_reserve)
                             ->info()
                             .usable_bytes;
    if (usable != 0) {
      card.reserve_bytes = saturating_subtract(card.total_bytes, usable);
      card.assumed.clear();
    }
    return card;
  });
}

}  // namespace oomlab
