#include "repro/advice/advice.hpp"

#include <algorithm>

#include "repro/advice/remedies.hpp"
#include "repro/heap_analysis.hpp"
#include "repro/tensor_origin.hpp"

namespace oomlab {
namespace {

// Under this size a tensor cannot be what fills a card.
constexpr Bytes small_request = 16_MiB;

std::string remark_on_survived(const Incident& incident) {
  switch (incident.kind) {
    case IncidentKind::convolution:
      return "This states a whole convolution, but no lack of memory. `oomlab algos`, `sweep` and "
             "`bisect` take the log as their case.";
    case IncidentKind::memory_table:
      return "This is a table of memory use. If it counts an OOM, the cause is in the message that "
             "the failing step raised.";
    default:
      return "No action is needed. The request was optional, such as workspace for a faster "
             "algorithm or room for a pool to grow, and the program went on without it.";
  }
}

class Adviser {
 public:
  Adviser(const Incident& incident, const LogContext& context, Cause cause)
      : incident_(incident),
        context_(context),
        cause_(cause),
        remedies_(remedies_for(incident, context)),
        origin_(origin_of(incident, context)),
        samples_(samples_in(incident, context)),
        request_(incident.requested ? incident.requested->value : 0) {}

  std::vector<std::string> advise(const std::optional<GpuProfile>& card) && {
    constexpr std::size_t most_items = 5;
    if (!incident_.fatal) return {remark_on_survived(incident_)};
    if (card && cause_ == Cause::unknown && !on_host() && request_ != 0) compare_with(*card);
    const bool is_tiny = cause_ == Cause::unknown && request_ != 0 && request_ < small_request &&
                         !incident_.in_use && incident_.kind == IncidentKind::allocation;
    if (incident_.kind == IncidentKind::killed) {
      after_a_kill();
    } else if (cause_ == Cause::other_process || is_tiny) {
      free_the_device();
      // Where the program itself holds most of the card, its own size matters as much.
      if (incident_.capacity && incident_.in_use &&
          incident_.in_use->value > incident_.capacity->value / 2)
        shrink_the_request();
    } else {
      make_room();
    }
    advice_.resize(std::min(advice_.size(), most_items));
    if (cause_ == Cause::unknown && !on_host()) {
      say("For a log that shows the cause, {}.",
          remedies_.better_log.empty()
              ? "run `nvidia-smi -l 1` beside it, and see whose memory grows"
              : remedies_.better_log);
    }
    return std::move(advice_);
  }

 private:
  template <typename... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    advice_.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  void offer(std::string_view what, std::string_view how) {
    if (!how.empty()) say("{}: {}{}", what, how, how.ends_with('`') ? "" : ".");
  }

  bool on_host() const { return incident_.on_host(); }
  bool is(std::string_view framework) const { return incident_.framework == framework; }

  void compare_with(const GpuProfile& card) {
    const double share = static_cast<double>(request_) / static_cast<double>(card.total_bytes);
    say("The request is {:.{}f}% of the {} of a {}{}", 100 * share, share < 0.1 ? 2 : 0,
        format_size(card.total_bytes), card.id,
        share > 1 ? ", so it can never fit there."
                  : (share < 0.1 ? ", so other things filled the card." : "."));
  }

  void after_a_kill() {
    if (is("slurm"))
      say("Ask for more host memory: `#SBATCH --mem=SIZE`. `sacct -j JOB -o MaxRSS,ReqMem` shows "
          "what the job reached.");
    say("This is host memory, not the GPU's. Load data as it is needed and not all at once, and "
        "use fewer loader processes: each holds its own copy (`num_workers=N`).");
    if (!is("slurm"))
      say("Or give it more: RAM, swap, or the container's limit (`docker run --memory`, "
          "`resources.limits.memory`).");
  }

  void free_the_device() {
    if (cause_ == Cause::unknown) {
      say("The tensor is only {}, so it is not the problem: something else held nearly all the "
          "memory, most often another process or notebook.",
          format_size(request_));
    }
    if (on_host()) return say("See what holds the host's memory with `free -h` and `top`.");
    say("Stop what else uses the GPU (`nvidia-smi` or `oomlab devices` lists it) and restart, or "
        "choose a free card with CUDA_VISIBLE_DEVICES=N.");
    offer("To share a card, set this in every process", remedies_.share_card);
  }

  void make_room() {
    constexpr Bytes beyond_any_card = 512_GiB;
    if (cause_ == Cause::unknown && request_ >= beyond_any_card) {
      say("{} is more than any card has, and most hosts. Look at the failing line for a wrong "
          "shape, a broadcast or a layer far too wide.",
          format_size(request_));
      if (samples_ && request_ / *samples_ >= beyond_any_card / 8)
        return say("Even one sample takes {}, so a smaller batch will not do.",
                   format_size(request_ / *samples_));
    }
    question_the_limit();
    warn_of_a_pile();
    if (incident_.kind == IncidentKind::library) {
      say("A library found no memory for itself, or no algorithm whose workspace fits. That is "
          "most often a full card, though a mismatch of CUDA and cuDNN can look the same.");
      offer("Leave it room", remedies_.share_card);
    }
    // A setting comes first only where much of the memory is idle. On a nearly full card it buys
    // one step.
    const bool is_mostly_live = !incident_.cached || !incident_.limit ||
                                incident_.cached->value < incident_.limit->value / 10;
    if (!is_mostly_live) mend_the_heap();
    shrink_the_request();
    if (is_mostly_live) mend_the_heap();
    if (!ignores_batch(origin_)) save_elsewhere();
    if (cause_ == Cause::unknown && !on_host()) {
      say("Check with `nvidia-smi` or `oomlab devices` that no other process or notebook kernel "
          "holds the GPU.");
    }
  }

  void question_the_limit() {
    if (on_host()) return;
    const std::optional<Figure>& limit = incident_.limit;
    if (incident_.is_capped()) {
      if (request_ <= incident_.device_free.value_or(Figure{}).high)
        offer("The program capped itself below the card's size. Lift the cap",
              remedies_.raise_limit);
    } else if (cause_ == Cause::oversized_tensor && limit && limit->value < 1_GiB) {
      say("The limit of {} is far below any card's size. Look for another process on the GPU "
          "(`nvidia-smi`), or a memory fraction in the code.",
          format_size(limit->value));
    } else if ((is("onnxruntime") && incident_.device_free) || (is("cupy") && limit)) {
      offer("The pool has a cap. If the card has more, raise it", remedies_.raise_limit);
    }
  }

  void warn_of_a_pile() {
    constexpr std::uint64_t many = 1000;
    const auto same = incident_.chunks_in_use.find(round_up(request_));
    if (same == incident_.chunks_in_use.end() || same->second < many || !incident_.in_use ||
        same->second < incident_.in_use->value / 2 / std::max<Bytes>(same->first, 1)) {
      return;
    }
    say("{} live chunks have exactly this request's size, so tensors are piling up. Look for a "
        "list, cache or gradient tape that keeps one from each step.",
        format_count(same->second));
  }

  void shrink_the_request() {
    if (incident_.is_host_copy && !ignores_batch(origin_)) return feed_in_pieces();
    if (!ignores_batch(origin_)) return shrink_the_batch();
    // During a step, as opposed to initialisation, and small beside what else was in use.
    const Bytes small = incident_.in_use ? incident_.in_use->value / 16 : 4 * small_request;
    if (is_initialisation(incident_) || request_ >= small) return shrink_the_weights();
    say("This tensor has the shape of a layer's weights and does not shrink with the batch, but it "
        "is only the last straw. The activations that fill the memory do shrink: lower the batch.");
  }

  void feed_in_pieces() {
    say("An array{} was being copied to the GPU in one piece. If it is the whole data set, "
        "batch_size does not help: feed it from a generator, or build the tf.data.Dataset under "
        "`with tf.device('/CPU:0'):`.",
        request_ == 0 ? "" : " of " + format_size(request_));
    say("If it is one batch, the card was already full: lower the batch.");
  }

  void shrink_the_weights() {
    if (incident_.moves_weights) {
      say("It failed while the weights were being created or moved to the device, so no batch size "
          "changes "
          "it. Load them in half the size (`model.to(torch.bfloat16)` first), or take a smaller "
          "model or a larger card.");
      return;
    }
    say("This tensor has the shape of a layer's weights{}, so no batch size changes it. Make the "
        "layer smaller: {}.",
        origin_ == TensorOrigin::optimizer_slot ? " (it is optimizer state)" : "",
        incident_.shape && incident_.shape->size() == 2
            ? "fewer units, or pooling before the flatten (GlobalAveragePooling2D)"
            : "fewer filters or channels");
    say("Training keeps it several times over: the weights, their gradient, and one copy for "
        "momentum or two for Adam. Plain SGD keeps none, and inference needs no optimizer.");
    if (on_host()) say("Or give the process more RAM or swap.");
  }

  void shrink_without_a_shape() {
    if (!incident_.peak_buffers.empty()) {
      const PeakBuffer& largest = incident_.peak_buffers.front();
      say("The request is for a whole compiled function. Its largest buffer is {} ({}): shrink or "
          "split that first.",
          largest.shape, format_size(largest.bytes));
    }
    if (cause_ == Cause::oversized_tensor && request_ > 2 * value_or_zero(incident_.limit) &&
        incident_.limit) {
      say("One tensor is {} times the limit. Look at the failing line for a wrong shape, a "
          "broadcast or a whole data set.",
          request_ / std::max<Bytes>(incident_.limit->value, 1));
    }
    const bool has_batches = !is("cupy") && !is("numpy");
    offer(has_batches ? "Lower the batch or the input's size" : "Make the arrays smaller",
          remedies_.lower_batch);
    if (!is("tensorflow"))
      offer("If this is evaluation or inference, keep no activations", remedies_.evaluate);
  }

  void shrink_the_batch() {
    constexpr std::int64_t whole_data_set = 2000;
    const std::optional<std::int64_t> stated = context_.stated_batch;
    if (!samples_ || !is("tensorflow")) return shrink_without_a_shape();
    if (*samples_ == 1) {
      say("The batch is already 1. Use a smaller input: crop, tile or downscale it.");
    } else if (stated && *stated > 0 && *stated < *samples_) {
      say("The log trains at batch {} (line {}), but this tensor holds {} samples. That is another "
          "setting, probably the validation batch: lower that one to {}.",
          *stated, context_.stated_batch_line, *samples_, *stated);
    } else if (*samples_ >= whole_data_set) {
      say("{} samples at once looks like a whole data set{}. Feed it in pieces: {}.",
          format_count(*samples_), context_.mentions_evaluation ? ", in evaluation" : "",
          remedies_.evaluate);
    } else {
      say("Lower the {}batch from {}{}; try {}: {}.{}",
          context_.mentions_evaluation ? "evaluation " : "", *samples_,
          has_multiplied_batch(incident_)
              ? fmt::format(" (the shape's {} is that batch multiplied for dilation {})",
                            incident_.shape->front(), source_of(incident_, context_)->dilation)
              : "",
          *samples_ / 2, remedies_.lower_batch,
          request_ == 0 ? ""
                        : fmt::format(" Each sample takes {} in this tensor alone.",
                                      format_size(request_ / *samples_)));
    }
    if (const auto fit = samples_that_fit(incident_, context_))
      say("In this heap the tensor fits with up to {} samples; later layers may need fewer.", *fit);
  }

  void save_elsewhere() {
    if (cause_ == Cause::fragmentation || (on_host() && !is("numpy"))) return;
    const bool is_small_already = is("numpy") && incident_.dtype != "f64";
    if (!is_small_already && incident_.dtype != "f16" && incident_.dtype != "bf16" &&
        cause_ != Cause::oversized_tensor)
      offer("Use a smaller type", remedies_.precision);
    if (cause_ != Cause::oversized_tensor)
      offer("In training, recompute activations instead of keeping them", remedies_.recompute);
    if (is("jax") && incident_.device != "tpu")
      offer("Let JAX have more of the card", remedies_.raise_limit);
  }

  // Only where the request needed the idle bytes, and they would have covered it.
  void mend_the_cache() {
    if (!incident_.requested || cause_ == Cause::oversized_tensor || cause_ == Cause::unknown)
      return;
    Bytes idle = incident_.cached->high + incident_.device_free.value_or(Figure{}).high;
    if (incident_.limit && incident_.in_use)
      idle = std::min(idle, saturating_subtract(incident_.limit->high, incident_.in_use->low));
    if (idle < incident_.requested->low || incident_.cached->value == 0) return;
    const std::string& setting = incident_.allocator_setting;
    say("{} is reserved but unused. {} may make that usable. To check, call "
        "`torch.cuda.memory._record_memory_history()` at the start and "
        "`torch.cuda.memory._dump_snapshot('oom.pickle')` on the error, then run `oomlab replay "
        "oom.pickle --what-if`.",
        format_size(incident_.cached->value),
        setting.starts_with("PYTORCH")
            ? setting
            : (setting.empty()
                   ? "A newer PyTorch, with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True,"
                   : "PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128"));
  }

  void mend_the_heap() {
    if (incident_.cached) mend_the_cache();
    if (cause_ != Cause::fragmentation) return;
    if (is("jax"))
      say("XLA_PYTHON_CLIENT_ALLOCATOR=platform frees memory for real, at a cost in speed.");
    if (is("cupy"))
      say("Give cached blocks back with `cupy.get_default_memory_pool().free_all_blocks()`.");
    if (is("tensorflow")) mend_tensorflows_heap();
  }

  void mend_tensorflows_heap() {
    const Heap* heap = incident_.heap.get();
    const bool is_old = context_.is_old_tensorflow();
    if (heap != nullptr && heap->regions.size() > 1 && !on_host()) {
      say("The pool grew in {} regions, which never merge. Turn growth off ({}) for one region.",
          heap->regions.size(),
          is_old ? "`config.gpu_options.allow_growth = False`" : "TF_FORCE_GPU_ALLOW_GROWTH=false");
    }
    if (heap != nullptr && is_old &&
        heap->idle_region_bytes() + incident_.limit->value - heap->pool_bytes() >= request_) {
      say("TensorFlow 2 would have released the {} in wholly free regions, which covers this "
          "request.",
          format_size(heap->idle_region_bytes()));
    }
    if (!is_old && !on_host()) say("TF_GPU_ALLOCATOR=cuda_malloc_async avoids most fragmentation.");
  }

  const Incident& incident_;
  const LogContext& context_;
  Cause cause_;
  Remedies remedies_;
  TensorOrigin origin_;
  std::optional<std::int64_t> samples_;
  Bytes request_;
  std::vector<std::string> advice_;
};

}  // namespace

std::vector<std::string> advise(const Incident& incident, const LogContext& context, Cause cause,
                                const std::optional<GpuProfile>& card) {
  return Adviser(incident, context, cause).advise(card);
}

}  // namespace oomlab
