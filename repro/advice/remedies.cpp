#include "repro/advice/remedies.hpp"

namespace oomlab {

Remedies remedies_for(const Incident& incident, const LogContext& context) {
  constexpr std::string_view bfc_log =
      "run with TF_CPP_MIN_LOG_LEVEL=0 and keep all of standard error, where the allocator prints "
      "its heap";
  static const std::map<std::string, Remedies, std::less<>> table{
      {"tensorflow",
       {.lower_batch = "`model.fit(..., batch_size=N)`",
        .evaluate = "`model.evaluate(x, y, batch_size=128)`",
        .precision = "`keras.mixed_precision.set_global_policy('mixed_float16')`",
        .share_card = "TF_FORCE_GPU_ALLOW_GROWTH=true",
        .better_log = bfc_log}},
      {"tensorflow1",
       {.lower_batch = "the rows in `feed_dict`, or Keras's `batch_size`",
        .evaluate = "`sess.run(..., feed_dict={x: data[i:i+128]})` in a loop",
        .share_card = "`config.gpu_options.allow_growth = True`",
        .better_log = bfc_log}},
      {"pytorch",
       {.lower_batch = "`DataLoader(..., batch_size=N)`",
        .evaluate = "`with torch.no_grad():`",
        .precision = "`with torch.autocast(device_type):`",
        .recompute = "`torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False)`",
        .raise_limit = "`torch.cuda.set_per_process_memory_fraction(1.0)`",
        .better_log = "print `torch.cuda.memory_summary()` and `torch.cuda.mem_get_info()` just "
                      "before the failing line"}},
      {"jax",
       {.lower_batch = "the leading axis of the jitted function's inputs, or `jax.lax.map(f, xs, "
                       "batch_size=N)`",
        .precision = "`x.astype(jnp.bfloat16)`",
        .recompute = "`jax.checkpoint(f)`",
        .share_card = "XLA_PYTHON_CLIENT_PREALLOCATE=false",
        .raise_limit = "XLA_PYTHON_CLIENT_MEM_FRACTION=.95 (the default is .75)",
        .better_log = bfc_log}},
      {"onnxruntime",
       {.lower_batch = "fewer or shorter inputs in each `session.run`",
        .share_card = "the provider option `'arena_extend_strategy': 'kSameAsRequested'`",
        .raise_limit = "the provider option `gpu_mem_limit`"}},
      {"cupy",
       {.lower_batch = "work on slices of the array, and `del` those that are done",
        .precision = "`dtype=cupy.float32`, since the default is float64",
        .raise_limit = "CUPY_GPU_MEMORY_LIMIT=100%",
        .better_log = "print `cupy.cuda.Device().mem_info` just before the failing line"}},
      {"paddle",
       {.lower_batch = "`DataLoader(..., batch_size=N)`, or the configuration's `batch_size`",
        .evaluate = "`with paddle.no_grad():`",
        .precision = "`with paddle.amp.auto_cast():`",
        .share_card = "FLAGS_allocator_strategy=auto_growth"}},
      {"mxnet",
       {.lower_batch = "`gluon.data.DataLoader(..., batch_size=N)`",
        .precision = "`amp.init()`",
        .recompute = "MXNET_BACKWARD_DO_MIRROR=1"}},
      {"caffe",
       {.lower_batch = "`batch_size` in the prototxt's data layers, TEST's too; the solver's "
                       "`iter_size` makes up for it"}},
      {"darknet",
       {.lower_batch =
            "raise `subdivisions` in the .cfg, up to `batch`; for detection set both to 1"}},
      {"tensorrt",
       {.lower_batch = "the optimization profile's largest shapes, as in `trtexec --maxShapes`",
        .precision = "`trtexec --fp16`"}},
      {"numpy",
       {.lower_batch = "work on slices, or keep the array on disk with `numpy.memmap`",
        .precision = "`dtype=numpy.float32`"}}};
  const bool is_old = incident.framework == "tensorflow" && context.is_old_tensorflow();
  const auto found = table.find(is_old ? "tensorflow1" : incident.framework);
  return found == table.end() ? Remedies{} : found->second;
}

}  // namespace oomlab
