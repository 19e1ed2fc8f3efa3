#include "kernels/cpu/onednn_version.hpp"

#include <oneapi/dnnl/dnnl_debug.h>

namespace oomlab {
namespace {

// Describes a primitive and hands it to `use`, unless nothing implements it. `hint` is the forward
// pass of a backward one, or nothing.
template <typename Primitive, typename Use, typename... Hint, typename... Args>
void with_descriptor(const Use& use, const std::tuple<Hint...>& hint, const Args&... args) {
  constexpr bool allow_empty = true;
  const dnnl::primitive_attr attributes = onednn_attributes();
  const auto describe_and_use = [&](const auto&... forward) {
#if DNNL_VERSION_MAJOR >= 3
    typename Primitive::primitive_desc descriptor(onednn_engine(), args..., forward..., attributes,
                                                  allow_empty);
#else
    const typename Primitive::desc operation(args...);
    typename Primitive::primitive_desc descriptor(operation, attributes, onednn_engine(),
                                                  forward..., allow_empty);
#endif
    if (descriptor) use(descriptor);
  };
  std::apply(describe_and_use, hint);
}

auto each_implementation(const ImplementationVisitor& visitor) {
  return [&visitor](dnnl::primitive_desc& descriptor) {
    while (visitor(descriptor) && descriptor.next_impl()) {
    }
  };
}

constexpr std::tuple<> no_hint;

}  // namespace

std::string onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
}

std::string onednn_isa() {
  constexpr std::string_view prefix = "cpu_isa_";
  const std::string_view name = dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
  return std::string(name.substr(name.starts_with(prefix) ? prefix.size() : 0));
}

const dnnl::engine& onednn_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::primitive_attr onednn_attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

void visit_convolutions(const ConvOp& op, dnnl::algorithm algorithm,
                        const ProductDescriptors& tensors, const ImplementationVisitor& visitor) {
  Shape gaps = op.dilation;  // oneDNN counts the holes between taps
  for (std::int64_t& gap : gaps) --gap;
  const auto use_forward = [&](dnnl::convolution_forward::primitive_desc& forward) {
    if (op.pass == Pass::forward) {
      each_implementation(visitor)(forward);
    } else if (op.pass == Pass::backward_data) {
      with_descriptor<dnnl::convolution_backward_data>(
          each_implementation(visitor), std::tie(forward), algorithm, tensors.x, tensors.w,
          tensors.y, op.stride, gaps, op.pad_before, op.pad_after);
    } else {
      with_descriptor<dnnl::convolution_backward_weights>(
          each_implementation(visitor), std::tie(forward), algorithm, tensors.x, tensors.w,
          tensors.y, op.stride, gaps, op.pad_before, op.pad_after);
    }
  };
  with_descriptor<dnnl::convolution_forward>(
      use_forward, no_hint, dnnl::prop_kind::forward_training, algorithm, tensors.x, tensors.w,
      tensors.y, op.stride, gaps, op.pad_before, op.pad_after);
}

void visit_matmuls(const ProductDescriptors& tensors, const ImplementationVisitor& visitor) {
  with_descriptor<dnnl::matmul>(each_implementation(visitor), no_hint, tensors.x, tensors.w,
                                tensors.y);
}

void visit_batch_norms(BatchNormOp::Phase phase, const dnnl::memory::desc& data,
                       const ImplementationVisitor& visitor) {
  using Flags = dnnl::normalization_flags;
  const bool inference = phase == BatchNormOp::Phase::inference;
  Flags flags = Flags::use_scale | Flags::use_shift;
  if (inference) flags |= Flags::use_global_stats;
  const auto epsilon = static_cast<float>(BatchNormOp::epsilon);

  // oneDNN 3 takes the output's descriptor too.
  const auto describe_all = [&](const auto&... output) {
    const auto use_forward = [&](dnnl::batch_normalization_forward::primitive_desc& forward) {
      if (phase != BatchNormOp::Phase::backward) {
        each_implementation(visitor)(forward);
        return;
      }
      with_descriptor<dnnl::batch_normalization_backward>(
          each_implementation(visitor), std::tie(forward), dnnl::prop_kind::backward, data, data,
          output..., epsilon, flags);
    };
    with_descriptor<dnnl::batch_normalization_forward>(
        use_forward, no_hint,
        inference ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training, data,
        output..., epsilon, flags);
  };
#if DNNL_VERSION_MAJOR >= 3
  describe_all(data);
#else
  describe_all();
#endif
}

}  // namespace oomlab
