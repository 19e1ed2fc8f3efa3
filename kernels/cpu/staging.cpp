#include "kernels/cpu/staging.hpp"

#include <limits>
#include <unordered_map>

namespace oomlab {
namespace {

dnnl::memory::data_type onednn_type(DType dtype) {
  using Type = dnnl::memory::data_type;
  if (dtype == DType::f64) throw Unsupported("oneDNN has no f64 primitives on the CPU");
  if (dtype == DType::f32) return Type::f32;
  return dtype == DType::f16 ? Type::f16 : Type::bf16;
}

Shape checked_extents(const Shape& logical) {
  for (const std::int64_t extent : logical) {
    if (extent > std::numeric_limits<int>::max()) {
      throw Unsupported("oneDNN counts along an axis in 32 bits, which {} exceeds",
                        format_shape(logical));
    }
  }
  return logical;
}

struct Placement {
  Argument argument;
  dnnl::memory::desc chosen;
  dnnl::reorder::primitive_desc reorder;  // empty if the tensor is used where it lies
  Bytes offset = 0;                       // of the copy, in the workspace
};

struct WorkspacePlan {
  std::vector<Placement> placements;
  Bytes scratchpad_offset = 0;  // the steps run in turn and share one scratchpad
  Bytes bytes = 0;
};

// Nullopt if oneDNN cannot convert a tensor to the format that the implementation wants.
std::optional<WorkspacePlan> plan_workspace(const dnnl::primitive_desc_base& implementation,
                                            const std::vector<Argument>& arguments,
                                            Bytes kept_bytes) {
  WorkspacePlan plan;
  Bytes end = round_up(kept_bytes);
  Bytes scratchpad = implementation.scratchpad_desc().get_size();
  for (const Argument& argument : arguments) {
    Placement& placement = plan.placements.emplace_back(
        Placement{argument, chosen_descriptor(implementation, argument.role)});
    if (placement.chosen == argument.stored || placement.chosen.is_zero()) continue;
    const auto& from = argument.is_output ? placement.chosen : argument.stored;
    const auto& to = argument.is_output ? argument.stored : placement.chosen;
    placement.reorder = {onednn_engine(), from, onednn_engine(), to, onednn_attributes(), true};
    if (!placement.reorder) return std::nullopt;
    placement.offset = end;
    end = checked_add(end, round_up(placement.chosen.get_size()));
    scratchpad = std::max<Bytes>(scratchpad, placement.reorder.scratchpad_desc().get_size());
  }
  plan.scratchpad_offset = end;
  plan.bytes = checked_add(end, round_up(scratchpad));
  return plan;
}

// Copies in, the primitive, copies out. A launch only sets addresses.
class StagedRunner {
 public:
  StagedRunner(const dnnl::primitive_desc_base& implementation, const WorkspacePlan& plan) {
    const auto step = [&](const dnnl::primitive_desc_base& descriptor, Memories memories) {
      memories[DNNL_ARG_SCRATCHPAD] =
          bind(descriptor.scratchpad_desc(), Slot::workspace, plan.scratchpad_offset);
      return Step{dnnl::primitive(descriptor.get()), std::move(memories)};
    };
    Memories operands;
    std::vector<Step> copies_out;
    for (const auto& [argument, chosen, reorder, offset] : plan.placements) {
      const dnnl::memory stored = bind(argument.stored, argument.slot, 0);
      const dnnl::memory used = reorder ? bind(chosen, Slot::workspace, offset) : stored;
      operands[argument.role] = used;
      if (!reorder) continue;
      if (argument.is_output) {
        copies_out.push_back(step(reorder, {{DNNL_ARG_FROM, used}, {DNNL_ARG_TO, stored}}));
      } else {
        steps_.push_back(step(reorder, {{DNNL_ARG_FROM, stored}, {DNNL_ARG_TO, used}}));
      }
    }
    steps_.push_back(step(implementation, std::move(operands)));
    steps_.insert(steps_.end(), copies_out.begin(), copies_out.end());
  }

  void operator()(const Buffers& buffers) {
    for (const auto& [memory, slot, offset] : bindings_) {
      memory.set_data_handle(static_cast<char*>(buffers[slot]) + offset);
    }
    for (const auto& [primitive, memories] : steps_) primitive.execute(stream_, memories);
    stream_.wait();
  }

 private:
  using Memories = std::unordered_map<int, dnnl::memory>;
  struct Step {
    dnnl::primitive primitive;
    Memories memories;
  };
  struct Binding {
    dnnl::memory memory;
    Slot slot;
    Bytes offset;
  };

  dnnl::memory bind(const dnnl::memory::desc& descriptor, Slot slot, Bytes offset) {
    dnnl::memory memory(descriptor, onednn_engine(), DNNL_MEMORY_NONE);
    if (descriptor.get_size() > 0) bindings_.push_back({memory, slot, offset});
    return memory;
  }

  dnnl::stream stream_{onednn_engine()};
  std::vector<Binding> bindings_;
  std::vector<Step> steps_;
};

}  // namespace

dnnl::memory::desc strided_descriptor(const Shape& logical, DType dtype, const Shape& strides) {
  return {checked_extents(logical), onednn_type(dtype), strides};
}

dnnl::memory::desc plain_descriptor(const Shape& logical, DType dtype, Layout layout) {
  return strided_descriptor(logical, dtype, strides_of(logical, layout));
}

dnnl::memory::desc tagged_descriptor(const Shape& logical, DType dtype,
                                     dnnl::memory::format_tag tag) {
  return {checked_extents(logical), onednn_type(dtype), tag};
}

dnnl::memory::desc chosen_descriptor(const dnnl::primitive_desc_base& implementation, int role) {
  return implementation.query_md(dnnl::query::exec_arg_md, role);
}

bool visit_staged(const dnnl::primitive_desc_base& implementation,
                  const std::vector<Argument>& arguments, std::string_view formats,
                  const EngineVisitor& visitor, Bytes kept_bytes) {
  const std::optional<WorkspacePlan> plan = plan_workspace(implementation, arguments, kept_bytes);
  if (!plan) return true;
  std::string_view name = implementation.impl_info_str();
  if (name.starts_with("x64:")) name.remove_prefix(4);
  Engine engine{.name = fmt::format("{}{{{}}}", name, formats), .workspace_bytes = plan->bytes};
  if (contains(name, "ref")) engine.notes.push_back(EngineNote::reference_code);
  if (contains(name, "wino")) engine.notes.push_back(EngineNote::winograd);
  return visitor(engine, [&] { return Runner(StagedRunner(implementation, *plan)); });
}

}  // namespace oomlab
