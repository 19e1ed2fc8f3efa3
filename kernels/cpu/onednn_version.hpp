#pragma once

#include <functional>
#include <string>

#include <oneapi/dnnl/dnnl.hpp>

#include "core/op.hpp"

// All that differs between oneDNN 2 and 3.

namespace oomlab {

std::string onednn_version();
std::string onednn_isa();

const dnnl::engine& onednn_engine();

// Asks for a scratchpad that the caller owns.
dnnl::primitive_attr onednn_attributes();

// Is shown one implementation, valid only during the call, and returns whether it wants the next.
using ImplementationVisitor = std::function<bool(const dnnl::primitive_desc_base&)>;

// The tensors of a convolution or, with y = x w, of a matrix product.
struct ProductDescriptors {
  dnnl::memory::desc x, w, y;
};

// Each visits oneDNN's implementations in its order of preference; there may be none.
void visit_convolutions(const ConvOp& op, dnnl::algorithm algorithm,
                        const ProductDescriptors& tensors, const ImplementationVisitor& visitor);
void visit_matmuls(const ProductDescriptors& tensors, const ImplementationVisitor& visitor);
void visit_batch_norms(BatchNormOp::Phase phase, const dnnl::memory::desc& data,
                       const ImplementationVisitor& visitor);

// It is never read. oneDNN 2 insists on one, and 3.7 refuses it.
inline constexpr bool norm_gradient_takes_shift = DNNL_VERSION_MAJOR < 3;

}  // namespace oomlab
