#include <limits>

#include "kernels/cpu/staging.hpp"

namespace oomlab {
namespace {

// oneDNN gives groups an axis of their own: G, K/G, C/G, kernel...
Shape grouped_filter(const ConvOp& op) {
  Shape filter = op.filter();
  if (op.groups == 1) return filter;
  filter[0] /= op.groups;
  filter.insert(filter.begin(), op.groups);
  return filter;
}

dnnl::memory::desc stored_filter(const ConvOp& op) {
  Shape strides = strides_of(op.filter(), op.layout);
  if (op.groups > 1) strides.insert(strides.begin(), strides[0] * (op.filters / op.groups));
  return strided_descriptor(grouped_filter(op), op.dtype, strides);
}

// The activation on the input's side, the one on the output's side, then the filter.
std::vector<Argument> conv_arguments(const ConvOp& op) {
  const dnnl::memory::desc x = plain_descriptor(op.input, op.dtype, op.layout);
  const dnnl::memory::desc y = plain_descriptor(op.output(), op.dtype, op.layout);
  const dnnl::memory::desc w = stored_filter(op);
  if (op.pass == Pass::forward) {
    return {{DNNL_ARG_SRC, Slot::x, x},
            {DNNL_ARG_DST, Slot::y, y, true},
            {DNNL_ARG_WEIGHTS, Slot::w, w}};
  }
  if (op.pass == Pass::backward_data) {
    return {{DNNL_ARG_DIFF_SRC, Slot::dx, x, true},
            {DNNL_ARG_DIFF_DST, Slot::dy, y},
            {DNNL_ARG_WEIGHTS, Slot::w, w}};
  }
  return {{DNNL_ARG_SRC, Slot::x, x},
          {DNNL_ARG_DIFF_DST, Slot::dy, y},
          {DNNL_ARG_DIFF_WEIGHTS, Slot::dw, w, true}};
}

std::string format_name(const ConvOp& op, const Shape& logical, const dnnl::memory::desc& chosen) {
  for (const Layout layout : {op.layout, other(op.layout)}) {
    if (chosen == plain_descriptor(logical, op.dtype, layout)) return name_of(layout);
  }
  return "blocked";
}

// Without a layout, oneDNN chooses the activations' formats too.
EngineFamily conv_family(const ConvOp& op, EngineFamily::Use use, std::optional<Layout> layout,
                         dnnl::algorithm algorithm = dnnl::algorithm::convolution_direct) {
  return {use, [=](const EngineVisitor& visitor) {
            const auto activation = [&](const Shape& logical) {
              return layout ? plain_descriptor(logical, op.dtype, *layout)
                            : tagged_descriptor(logical, op.dtype);
            };
            const std::vector<Argument> arguments = conv_arguments(op);
            const ProductDescriptors tensors{activation(op.input),
                                             tagged_descriptor(grouped_filter(op), op.dtype),
                                             activation(op.output())};
            visit_convolutions(op, algorithm, tensors, [&](const auto& found) {
              const std::string x =
                  format_name(op, op.input, chosen_descriptor(found, arguments[0].role));
              const std::string y =
                  format_name(op, op.output(), chosen_descriptor(found, arguments[1].role));
              return visit_staged(found, arguments, x == y ? x : fmt::format("x={},y={}", x, y),
                                  visitor);
            });
          }};
}

}  // namespace

bool gemm_suits(const ConvOp& op) {
  if (op.layout != Layout::nchw || op.groups > 1 || op.pass == Pass::backward_filter) return false;
  // A direct method's vectors lie along the channels it writes, so a few of them fill no vector.
  constexpr std::int64_t few_channels = 4;
  if (op.pass == Pass::backward_data && op.input[1] <= few_channels) return true;
  // Pointwise, there is nothing to unroll, and a large plane makes a wide enough matrix.
  constexpr std::int64_t large_plane = 512;
  const Shape plane = spatial_axes(op.input);
  return element_count(op.kernel) == 1 && element_count(op.stride) == 1 &&
         spatial_axes(op.output()) == plane && element_count(plane) >= large_plane;
}

EngineFamilies families_of(const ConvOp& op) {
  for (const Shape& tensor : {op.input, op.output()}) {
    if (element_count({tensor.begin() + 1, tensor.end()}) > std::numeric_limits<int>::max()) {
      throw Unsupported("oneDNN indexes a convolution's sample in 32 bits, which {} exceeds",
                        format_shape(tensor));
    }
  }
  using Use = EngineFamily::Use;
  const EngineFamily direct = conv_family(op, Use::direct, op.layout);
  const EngineFamily chosen = conv_family(op, Use::staged, std::nullopt);
  const EngineFamily winograd =
      conv_family(op, Use::extra, std::nullopt, dnnl::algorithm::convolution_winograd);
  if (op.layout == Layout::nhwc) {
    return {direct, chosen, conv_family(op, Use::extra, Layout::nchw), winograd};
  }
  const EngineFamily channels_last = conv_family(op, Use::staged, Layout::nhwc);
  if (gemm_suits(op)) return {direct, chosen, channels_last, winograd};
  return {chosen, direct, channels_last, winograd};
}

}  // namespace oomlab
