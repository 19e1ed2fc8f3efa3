#include "harness/onnx/read_onnx.hpp"

#include <algorithm>

#include "core/graph.hpp"
#include "harness/onnx/importer.hpp"
#include "io/files.hpp"

namespace oomlab {
namespace onnx {
namespace {

constexpr Bytes max_model_bytes = 2_GiB - 1;  // protobuf's limit

Value refused(std::string refusal) {
  return {.kind = Value::Kind::unsupported, .refusal = std::move(refusal)};
}

const Value* first_of_kind(const Importer& in, Value::Kind kind) {
  for (std::size_t index = 0; index < in.node->inputs.size(); ++index) {
    if (in.has(index) && in.input(index).kind == kind) return &in.input(index);
  }
  return nullptr;
}

// Random numbers, and whatever is made of them and constants. The share of ones in the mask is the
// probability that they are drawn with, compared with or divided by.
std::optional<Value> random_mask(const Importer& in) {
  const std::string& op = in.node->op;
  Value mask{.kind = Value::Kind::random};
  if (op == "RandomUniform") {
    mask.constant.dims = in.node->integers("shape");
  } else if (op == "RandomUniformLike" || op == "Bernoulli") {
    mask.constant.dims = in.input(0).dims();
  } else if (const Value* source = first_of_kind(in, Value::Kind::random);
             source != nullptr && first_of_kind(in, Value::Kind::flow) == nullptr) {
    mask = *source;
  } else {
    return {};
  }
  if (const Value* operand = first_of_kind(in, Value::Kind::constant)) {
    const double share = operand->scalar().value_or(0);
    if (share > 0 && share < 1) mask.kept_share = op.starts_with("Greater") ? 1 - share : share;
  }
  return mask;
}

Values import_plainly(Importer& in) {
  const std::string& op = in.node->op;
  const bool is_cast = op == "Cast" || op == "CastLike";
  if (op == "Identity" || (is_cast && in.input(0).kind != Value::Kind::constant)) {
    return {in.input(0)};
  }
  if (const Value* lost = first_of_kind(in, Value::Kind::unsupported)) {
    return Values(in.node->outputs.size(), refused(lost->refusal));
  }
  if (is_cast || op == "Shape" || op == "Size") return fold_constants(in);
  if (std::optional<Value> mask = random_mask(in)) return {*std::move(mask)};
  if (first_of_kind(in, Value::Kind::flow) == nullptr) return fold_constants(in);
  for (const auto import : {import_window, import_elementwise, import_reduction, import_view}) {
    if (Values results = import(in); !results.empty()) return results;
  }
  return {};
}

Values import_node(Importer& in) {
  std::vector<Trace> traces;
  Values results;
  std::string reason = "oomlab has no such op";
  try {
    traces = trace_node(in);
    for (const Trace& trace : traces) {
      const std::optional<LayerKind> kind = curve_through(trace.samples);
      if (kind && results.empty() && in.node->op != "Transpose")
        results = {in.add({.kind = *kind}, {trace.base})};
    }
    if (std::optional<Value> whole = match_reduction(in)) results = {*std::move(whole)};
    if (std::optional<Value> part = match_split_part(in)) results = {*std::move(part)};
    if (results.empty()) results = import_plainly(in);
  } catch (const Unsupported& error) {
    reason = error.what();
  }
  if (!results.empty()) reason = "only its first output is";
  results.resize(in.node->outputs.size(),
                 refused(fmt::format("{} is not supported: {}", in.node->title(), reason)));
  if (!traces.empty()) results[0].traces = std::move(traces);
  return results;
}

void check_statement(const Value& value, const StatedTensor& stated) {
  if (!value.is_flow() || !stated.dims || element_count(value.dims()) == 1) return;
  const auto agrees = [](std::int64_t computed, std::int64_t size) {
    return size <= 0 || size == computed || computed % probe_batch == 0;
  };
  if (std::ranges::equal(value.dims(), *stated.dims, agrees)) return;
  throw InputError("its output has the shape {}, but the model states {}",
                   format_shape(value.dims()), format_shape(*stated.dims));
}

std::string without_probe_batch(std::string message) {
  const std::string probe = fmt::format("[{},", probe_batch);
  for (auto at = message.find(probe); at != std::string::npos; at = message.find(probe, at)) {
    message.replace(at, probe.size(), "[N,");
  }
  return message;
}

void import_nodes(Importer& in) {
  std::unordered_map<std::string_view, int> readers;
  for (const Node& node : in.model.nodes) {
    for (const std::string& input : node.inputs) ++readers[input];
  }
  std::unordered_map<std::string_view, const StatedTensor*> statements;
  for (const StatedTensor& stated : in.model.intermediates) statements[stated.name] = &stated;
  for (const StatedTensor& stated : in.model.outputs) {
    statements[stated.name] = &stated;
    ++readers[stated.name];
  }
  // Where the input's size is open, stated sizes may be left from the export's example.
  for (const StatedTensor& input : in.model.inputs) {
    for (std::size_t axis = 1; axis < input.dims->size(); ++axis) {
      if ((*input.dims)[axis] <= 0) statements.clear();
    }
  }
  for (const Node& node : in.model.nodes) {
    in.node = &node;
    try {
      if (node.outputs.empty()) throw InputError("it has no output");
      Values results = import_node(in);
      for (std::size_t index = 0; index < results.size(); ++index) {
        const std::string& name = node.outputs[index];
        if (name.empty()) continue;
        Value& value = results[index];
        value.node = &node;
        value.is_shared = value.is_shared || readers[name] > 1;
        if (statements.contains(name)) check_statement(value, *statements[name]);
        in.values[name] = std::move(value);
      }
    } catch (const InputError& error) {
      throw InputError("{}: {}", node.title(), without_probe_batch(error.what()));
    }
  }
}

}  // namespace
}  // namespace onnx

Case parse_onnx(std::string content, const std::string& path, const std::optional<Shape>& sample) {
  try {
    const std::filesystem::path file = std::filesystem::absolute(path);
    std::error_code ignored;
    onnx::Model model = onnx::decode_model(
        std::move(content), std::filesystem::weakly_canonical(file.parent_path(), ignored));
    onnx::sort_nodes(model);
    onnx::Importer in{.model = model, .subject = {.name = file.stem().string()}};
    set_network_defaults(in.subject);
    onnx::bind_inputs(in, sample);
    onnx::import_nodes(in);
    Case subject = onnx::finish_case(in);
    place_layers(subject);
    return subject;
  } catch (const InputError& error) {
    throw InputError("{}: {}", path, error.what());
  }
}

Case read_onnx(const std::string& path, const std::optional<Shape>& sample) {
  std::error_code failure;
  if (std::filesystem::file_size(path, failure) > onnx::max_model_bytes && !failure) {
    throw InputError("{}: an ONNX file has less than 2 GiB; save its weights as external data",
                     path);
  }
  return parse_onnx(read_file(path, onnx::max_model_bytes), path, sample);
}

}  // namespace oomlab
