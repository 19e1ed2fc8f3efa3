#include "repro/advice.hpp"

#include <algorithm>

#include "repro/tensor_origin.hpp"

namespace oomlab {
namespace {

// Under this size a tensor cannot be what fills a card.
constexpr Bytes small_request = 16_MiB;

class Adviser {
 public:
  Adviser(const Incident& incident, const LogContext& context, Cause cause)
      : incident_(incident),
        context_(context),
        cause_(cause),
        origin_(origin_of(incident, context)),
        samples_(samples_in(incident, context)),
        request_(incident.requested ? incident.requested->value : 0) {}

  std::vector<std::string> advise() && {
    if (!incident_.fatal) {
      say("No action is needed. The request was optional, such as workspace for a faster "
          "algorithm, and the program went on without it.");
      return std::move(advice_);
    }
    const bool looks_held = cause_ == Cause::other_process ||
                            (cause_ == Cause::unknown && request_ != 0 && request_ < small_request);
    if (looks_held) {
      free_the_device();
    } else {
      if (cause_ == Cause::oversized_tensor) question_a_tiny_limit();
      warn_of_a_pile();
      if (incident_.is_host_copy && !ignores_batch(origin_)) {
        feed_in_pieces();
      } else if (!ignores_batch(origin_)) {
        shrink_the_batch();
      } else if (is_last_straw()) {
        say("This tensor has the shape of a layer's weights and does not shrink with the batch, "
            "but it is "
            "only the last straw. The activations that fill the memory do shrink: lower the "
            "batch.");
      } else {
        shrink_the_weights();
      }
      if (cause_ == Cause::fragmentation) mend_the_heap();
      if (cause_ == Cause::unknown && !on_host()) check_for_others();
    }
    if (cause_ == Cause::unknown && !on_host()) {
      say("For a log that shows the cause, run with TF_CPP_MIN_LOG_LEVEL=0 and keep all of "
          "standard "
          "error: the allocator prints its heap there, before the traceback.");
    }
    return std::move(advice_);
  }

 private:
  template <typename... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    advice_.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  bool on_host() const { return incident_.device == "cpu"; }
  bool is_old() const { return context_.uses_sessions && !context_.uses_tensorflow2; }

  std::string_view growth_setting() const {
    return is_old() ? "config.gpu_options.allow_growth = True" : "TF_FORCE_GPU_ALLOW_GROWTH=true";
  }

  void free_the_device() {
    if (cause_ == Cause::unknown) {
      say("The tensor is only {}, so it is not the problem: something else held nearly all the "
          "memory, most often another process or notebook.",
          format_size(request_));
    }
    if (on_host()) return say("See what holds the host's memory with `free -h` and `top`.");
    say("Stop what else uses the GPU (`nvidia-smi` or `oomlab devices` lists it) and restart. To "
        "share a card, set {} in every process.",
        growth_setting());
  }

  void check_for_others() {
    say("Check with `nvidia-smi` or `oomlab devices` that no other process or notebook kernel "
        "holds the GPU.");
  }

  void question_a_tiny_limit() {
    if (on_host() || !incident_.limit || incident_.limit->value >= 1_GiB) return;
    say("The limit of {} is far below any card's size. Look for another process on the GPU "
        "(`nvidia-smi`), or a memory fraction in the code.",
        format_size(incident_.limit->value));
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

  // During a step, as opposed to initialisation, and small beside what else was in use.
  bool is_last_straw() const {
    const Bytes small = incident_.in_use ? incident_.in_use->value / 16 : 4 * small_request;
    return !is_initialisation(incident_) && request_ < small;
  }

  void feed_in_pieces() {
    say("An array{} was being copied to the GPU in one piece. If it is the whole data set, "
        "batch_size does "
        "not help: feed it from a generator, or build the tf.data.Dataset under `with "
        "tf.device('/CPU:0'):`.",
        request_ == 0 ? "" : " of " + format_size(request_));
    say("If it is one batch, the card was already full: lower the batch.");
  }

  void shrink_the_weights() {
    const bool is_slot = origin_ == TensorOrigin::optimizer_slot;
    say("This tensor has the shape of a layer's weights{}, so no batch size changes it. Make the "
        "layer "
        "smaller: {}.",
        is_slot ? " (it is optimizer state)" : "",
        incident_.shape && incident_.shape->size() == 2
            ? "fewer units, or pooling before the flatten (GlobalAveragePooling2D)"
            : "fewer filters or channels");
    say("Training keeps it several times over: the weights, their gradient, and one copy for "
        "momentum "
        "or two for Adam. Plain SGD keeps none, and inference needs no optimizer.");
    if (on_host()) say("Or give the process more RAM or swap.");
  }

  // The samples that would have fitted where the request failed.
  std::optional<std::int64_t> samples_that_fit() const {
    if (!samples_ || request_ == 0 || !incident_.heap) return std::nullopt;
    const Bytes room =
        std::max(incident_.largest_free->value,
                 round_down(saturating_subtract(incident_.limit->value, incident_.pool->value)));
    const auto fit = static_cast<std::int64_t>(room / std::max<Bytes>(request_ / *samples_, 1));
    return fit > 0 && fit < *samples_ ? std::optional(fit) : std::nullopt;
  }

  void shrink_the_batch() {
    constexpr std::int64_t whole_data_set = 2000;
    const std::optional<std::int64_t> stated = context_.stated_batch;
    if (!samples_) {
      say("Lower the batch size: model.fit(..., batch_size=N).");
    } else if (*samples_ == 1) {
      say("The batch is already 1. Use a smaller input (crop, tile or downscale it), or half "
          "precision.");
    } else if (stated && *stated > 0 && *stated < *samples_) {
      say("The log trains at batch {} (line {}), but this tensor holds {} samples. That is another "
          "setting, probably the validation batch: lower that one to {}.",
          *stated, context_.stated_batch_line, *samples_, *stated);
    } else if (*samples_ >= whole_data_set) {
      say("{} samples at once looks like a whole data set{}. Feed it in pieces, as "
          "model.evaluate(x, y, batch_size=128) does.",
          format_count(*samples_), context_.mentions_evaluation ? ", in evaluation" : "");
    } else {
      say("Lower the batch from {}{}; try {}. Each sample takes {} in this tensor alone.",
          *samples_,
          has_multiplied_batch(incident_)
              ? fmt::format(" (the shape's {} is that batch multiplied for dilation {})",
                            incident_.shape->front(), source_of(incident_, context_)->dilation)
              : "",
          *samples_ / 2, format_size(request_ / *samples_));
    }
    if (const auto fit = samples_that_fit()) {
      say("In this heap the tensor fits with up to {} samples; later layers may need fewer.", *fit);
    }
  }

  void mend_the_heap() {
    const Heap* heap = incident_.heap.get();
    if (heap != nullptr && heap->regions.size() > 1) {
      say("The pool grew in {} regions, which never merge. Turn growth off ({}) for one region.",
          heap->regions.size(),
          is_old() ? "allow_growth = False" : "TF_FORCE_GPU_ALLOW_GROWTH=false");
    }
    if (heap != nullptr && is_old() &&
        heap->idle_region_bytes() + incident_.limit->value - heap->pool_bytes() >= request_) {
      say("TensorFlow 2 would have released the {} in wholly free regions, which covers this "
          "request.",
          format_size(heap->idle_region_bytes()));
    }
    if (!is_old() && !on_host())
      say("TF_GPU_ALLOCATOR=cuda_malloc_async avoids most fragmentation.");
  }

  const Incident& incident_;
  const LogContext& context_;
  Cause cause_;
  TensorOrigin origin_;
  std::optional<std::int64_t> samples_;
  Bytes request_;
  std::vector<std::string> advice_;
};

}  // namespace

std::vector<std::string> advise(const Incident& incident, const LogContext& context, Cause cause) {
  return Adviser(incident, context, cause).advise();
}

}  // namespace oomlab
