#include "kernels/cpu/batch_norm.hpp"

#include "kernels/cpu/staging.hpp"

namespace oomlab {
namespace {

using Phase = BatchNormOp::Phase;

std::vector<Argument> norm_arguments(const BatchNormOp& op, const dnnl::memory::desc& data) {
  const dnnl::memory::desc vector = strided_descriptor({op.input[1]}, DType::f32, {1});
  if (op.phase == Phase::backward) {
    std::vector<Argument> arguments{{DNNL_ARG_SRC, Slot::x, data},
                                    {DNNL_ARG_DIFF_DST, Slot::dy, data},
                                    {DNNL_ARG_SCALE, Slot::scale, vector},
                                    {DNNL_ARG_MEAN, Slot::saved_mean, vector},
                                    {DNNL_ARG_VARIANCE, Slot::workspace, vector},
                                    {DNNL_ARG_DIFF_SRC, Slot::dx, data, true},
                                    {DNNL_ARG_DIFF_SCALE, Slot::dscale, vector, true},
                                    {DNNL_ARG_DIFF_SHIFT, Slot::dbias, vector, true}};
    if (norm_gradient_takes_shift) arguments.push_back({DNNL_ARG_SHIFT, Slot::scale, vector});
    return arguments;
  }
  const bool training = op.phase == Phase::training;
  return {{DNNL_ARG_SRC, Slot::x, data},
          {DNNL_ARG_SCALE, Slot::scale, vector},
          {DNNL_ARG_SHIFT, Slot::bias, vector},
          {DNNL_ARG_MEAN, training ? Slot::saved_mean : Slot::mean, vector, training},
          {DNNL_ARG_VARIANCE, training ? Slot::saved_inverse_deviation : Slot::variance, vector,
           training},
          {DNNL_ARG_DST, Slot::y, data, true}};
}

// oneDNN saves the variance, and the op the inverse deviation.
Runner with_inverse_deviation(const BatchNormOp& op, Runner primitive) {
  if (op.phase == Phase::inference) return primitive;
  return [op, run = std::move(primitive)](const Buffers& buffers) {
    auto* saved = static_cast<float*>(buffers[Slot::saved_inverse_deviation]);
    if (op.phase == Phase::training) {
      run(buffers);
      for (std::int64_t channel = 0; channel < op.input[1]; ++channel) {
        saved[channel] = inverse_deviation(saved[channel]);
      }
      return;
    }
    auto* variance = static_cast<float*>(buffers[Slot::workspace]);
    for (std::int64_t channel = 0; channel < op.input[1]; ++channel) {
      const double deviation = 1.0 / saved[channel];
      variance[channel] = static_cast<float>(deviation * deviation - BatchNormOp::epsilon);
    }
    run(buffers);
  };
}

EngineFamily norm_family(const BatchNormOp& op, EngineFamily::Use use, const std::string& format,
                         dnnl::memory::format_tag tag) {
  return {use, [=](const EngineVisitor& visitor) {
            const Shape flat{op.input[0], op.input[1], 1, element_count(spatial_axes(op.input))};
            const std::vector<Argument> arguments =
                norm_arguments(op, plain_descriptor(flat, op.dtype, op.layout));
            const Bytes variance_bytes =
                op.phase == Phase::backward ? byte_count({op.input[1]}, DType::f32) : 0;
            const EngineVisitor converting = [&](const Engine& engine, const auto& prepare) {
              return visitor(engine, [&] { return with_inverse_deviation(op, prepare()); });
            };
            visit_batch_norms(
                op.phase, tagged_descriptor(flat, op.dtype, tag), [&](const auto& found) {
                  return visit_staged(found, arguments, format, converting, variance_bytes);
                });
          }};
}

}  // namespace

EngineFamilies families_of(const BatchNormOp& op) {
  using Tag = dnnl::memory::format_tag;
  using Use = EngineFamily::Use;
  // With one position the layouts are the same, and oneDNN's code for channels last is the faster.
  const bool channels_last =
      op.layout == Layout::nhwc || element_count(spatial_axes(op.input)) == 1;
  EngineFamilies families{
      norm_family(op, Use::direct, name_of(op.layout), channels_last ? Tag::nhwc : Tag::nchw),
      norm_family(op, Use::staged, "nChw16c", Tag::nChw16c),
      norm_family(op, Use::extra, "nChw8c", Tag::nChw8c)};
  if (!channels_last && op.dtype == DType::f32) {
    const Runner planes = [op](const Buffers& buffers) { batch_norm_planes(op, buffers); };
    families.insert(families.begin(), own_family("planes", planes));
  }
  if (strips_suit(op)) {
    // Without sums to take, going through the planes in order is the faster.
    const bool is_second = !channels_last && op.phase == Phase::inference;
    const Runner strips = [op](const Buffers& buffers) { batch_norm_strips(op, buffers); };
    families.insert(families.begin() + (is_second ? 1 : 0), own_family("strips", strips));
  }
  return families;
}

}  // namespace oomlab
