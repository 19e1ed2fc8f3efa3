#include "kernels/cpu/staging.hpp"

namespace oomlab {
namespace {

struct Factor {
  Slot slot;
  Shape shape;
  bool transposed = false;  // stored column by column
};

// Each pass as one product, result = left right, with no copy for a transposed factor.
std::array<Factor, 3> factors_of(const DenseOp& op) {
  const Shape x{op.batch, op.features};
  const Shape w{op.features, op.units};
  const Shape y{op.batch, op.units};
  if (op.pass == Pass::forward) return {{{Slot::x, x}, {Slot::w, w}, {Slot::y, y}}};
  if (op.pass == Pass::backward_data) {
    return {{{Slot::dy, y}, {Slot::w, {op.units, op.features}, true}, {Slot::dx, x}}};
  }
  return {{{Slot::x, {op.features, op.batch}, true}, {Slot::dy, y}, {Slot::dw, w}}};
}

dnnl::memory::desc stored_matrix(const Factor& factor, DType dtype) {
  using Tag = dnnl::memory::format_tag;
  return tagged_descriptor(factor.shape, dtype, factor.transposed ? Tag::ba : Tag::ab);
}

// A staged family lets oneDNN choose the format of the right factor.
EngineFamily dense_family(const DenseOp& op, EngineFamily::Use use) {
  return {use, [=](const EngineVisitor& visitor) {
            const auto [left, right, result] = factors_of(op);
            ProductDescriptors tensors{stored_matrix(left, op.dtype),
                                       stored_matrix(right, op.dtype),
                                       stored_matrix(result, op.dtype)};
            const std::vector<Argument> arguments{{DNNL_ARG_SRC, left.slot, tensors.x},
                                                  {DNNL_ARG_WEIGHTS, right.slot, tensors.w},
                                                  {DNNL_ARG_DST, result.slot, tensors.y, true}};
            if (use == EngineFamily::Use::staged)
              tensors.w = tagged_descriptor(right.shape, op.dtype);
            visit_matmuls(tensors, [&](const auto& found) {
              const bool plain = chosen_descriptor(found, DNNL_ARG_WEIGHTS) == arguments[1].stored;
              return visit_staged(found, arguments, plain ? "plain" : "packed", visitor);
            });
          }};
}

// oneDNN's first choice for f32 reads a plain right factor where it lies, a few columns of each row
// at a time, and takes up to three times as long as gemm, which packs it piece by piece. It does
// pack a transposed factor, which pays unless there is only one row to multiply.
bool prefers_gemm(const DenseOp& op) {
  return op.dtype == DType::f32 && (op.pass != Pass::backward_data || op.batch == 1);
}

EngineFamily only_gemm(const EngineFamily& family) {
  return {family.use, [family](const EngineVisitor& visitor) {
            family.visit([&](const Engine& engine, const auto& prepare) {
              return !engine.name.starts_with("gemm") || visitor(engine, prepare);
            });
          }};
}

}  // namespace

// Packing copies all the weights at every launch, and those are what fills a dense layer's memory.
EngineFamilies families_of(const DenseOp& op) {
  const EngineFamily plain = dense_family(op, EngineFamily::Use::direct);
  const EngineFamily packed = dense_family(op, EngineFamily::Use::staged);
  if (prefers_gemm(op)) return {only_gemm(plain), plain, packed};
  return {plain, packed};
}

}  // namespace oomlab
