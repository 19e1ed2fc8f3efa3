#pragma once

#include "kernels/cpu/family.hpp"
#include "kernels/cpu/onednn_version.hpp"

// Turns a oneDNN implementation into an engine. A tensor that it wants in another format than the
// op's is copied through the workspace, at every launch.

namespace oomlab {

// One tensor of a primitive, as the op stores it.
struct Argument {
  int role;  // DNNL_ARG_*
  Slot slot;
  dnnl::memory::desc stored;
  bool is_output = false;
};

// These throw Unsupported for a type or an extent that oneDNN does not have.
dnnl::memory::desc strided_descriptor(const Shape& logical, DType dtype, const Shape& strides);
dnnl::memory::desc plain_descriptor(const Shape& logical, DType dtype, Layout layout);
dnnl::memory::desc tagged_descriptor(const Shape& logical, DType dtype,
                                     dnnl::memory::format_tag tag = dnnl::memory::format_tag::any);

dnnl::memory::desc chosen_descriptor(const dnnl::primitive_desc_base& implementation, int role);

// Shows the visitor the engine "<implementation>{<formats>}" and returns its answer. The first
// `kept_bytes` of the workspace are the caller's: an argument in Slot::workspace lies there.
bool visit_staged(const dnnl::primitive_desc_base& implementation,
                  const std::vector<Argument>& arguments, std::string_view formats,
                  const EngineVisitor& visitor, Bytes kept_bytes = 0);

}  // namespace oomlab
