#include <re2/re2.h>

#include "repro/logs/readers/readers.hpp"

namespace oomlab {
namespace {

// "float", "DT_FLOAT" and "float32" are all "f32".
std::string tensorflow_type(std::string_view printed) {
  static const std::map<std::string, std::string, std::less<>> names{
      {"float", "f32"},  {"float32", "f32"},   {"half", "f16"},      {"float16", "f16"},
      {"double", "f64"}, {"bfloat16", "bf16"}, {"complex64", "c64"}, {"complex128", "c128"}};
  std::string name = lower(printed);
  if (const auto known = names.find(name); known != names.end()) return known->second;
  if (name.starts_with('q')) name.erase(0, 1);
  if (name.starts_with("int")) return "i" + name.substr(3);
  return name.starts_with("uint") ? "u" + name.substr(4) : name;
}

std::string tensorflow_device(std::string_view text) {
  static const RE2 pattern(R"((?i)(?:device:|/|^)(?:XLA_)?(GPU|CPU|TPU|XPU|DML):(\d+))");
  std::string kind;
  std::string index;
  if (!RE2::PartialMatch(std::string(text), pattern, &kind, &index)) return {};
  return lower(kind) == "cpu" ? "cpu" : lower(kind) + ":" + index;
}

std::string attribute(const std::string& attributes, const RE2& pattern) {
  std::string value;
  RE2::PartialMatch(attributes, pattern, &value);
  return value;
}

// `Conv2D[T=DT_FLOAT, data_format="NHWC", ...](inputs)`
void read_definition(Incident& incident, const std::string& definition) {
  static const RE2 type(R"(\b(?:T|dtype|DstT)=DT_([A-Z0-9]+))");
  static const RE2 format(R"(data_format=\W*(N\w+))");
  static const RE2 padding(R"(padding=\W*([A-Z]+))");
  static const RE2 strides(R"(strides=\[([\d,]+)\])");
  static const RE2 dilations(R"(dilations=\[([\d,]+)\])");
  static const RE2 constant(R"(Tensor<type:\w+shape:\[([\d,]*)\])");
  static const RE2 device(R"(\b_device=([^\]]*))");
  static const RE2 inputs(R"(\]\(([^()]*))");
  if (const std::string name = attribute(definition, type);
      incident.dtype.empty() && !name.empty()) {
    incident.dtype = tensorflow_type(name);
  }
  if (incident.device.empty()) incident.device = tensorflow_device(attribute(definition, device));
  if (const std::string shape = attribute(definition, constant);
      !incident.shape && !shape.empty()) {
    incident.shape = parse_logged_shape(shape);
  }
  NodeAttributes& attributes = incident.attributes;
  if (const std::string name = attribute(definition, format); !name.empty()) {
    attributes.layout = name.ends_with('C') ? Layout::nhwc : Layout::nchw;
  }
  attributes.padding = lower(attribute(definition, padding));
  attributes.strides = parse_logged_shape(attribute(definition, strides)).value_or(Shape{});
  attributes.dilations = parse_logged_shape(attribute(definition, dilations)).value_or(Shape{});
  attributes.inputs = attribute(definition, inputs);
}

// The last part of a node's name, if it is spelt like an op's type: "a/MatMul_1" gives "MatMul".
std::string op_from_node(const std::string& node) {
  static const RE2 optimizer_transpose(R"(TransposeN\w+ToN\w+-LayoutOptimizer$)");
  static const RE2 tail(R"((?:^|/)([A-Z][A-Za-z0-9]+)(?:_\d+)?/?$)");
  return RE2::PartialMatch(node, optimizer_transpose) ? "Transpose" : attribute(node, tail);
}

class TensorFlowReader {
 public:
  explicit TensorFlowReader(Reading& reading) : reading_(reading) {}

  void kernel_line(const Match& match) { kernel_file_ = match.text(1); }

  void tensor(const Match& match) {
    Incident& incident = start(match);
    incident.shape = match.shape(1);
    if (match.has(2)) incident.dtype = tensorflow_type(match.text(2));
    incident.device = tensorflow_device(match.text(3));
    // The type came into the message with 1.5.
    if (!match.has(2)) reading_.context.uses_sessions = true;
  }

  // An OOM that states no size.
  void bare(const Match& match) { start(match).device = tensorflow_device(match.text(1)); }

  void layer_input(const Match& match) {
    if (Incident* incident = reading_.open("tensorflow", match))
      incident->layer_input = match.shape(1).value_or(Shape{});
  }

  void library(const Match& match) { start(match).kind = IncidentKind::library; }

  // The first releases printed the shape as a protocol buffer.
  void first_wording(const Match& match) {
    static const RE2 filler(R"(\D+)");
    std::string sizes(match.text(1));
    RE2::GlobalReplace(&sizes, filler, ",");
    start(match).shape = parse_logged_shape(sizes);
  }

  // The pool then asks for less, often dozens of times, so the first refusal stands for all.
  void refused_region(const Match& match) {
    if (std::exchange(has_refused_region_, true)) return;
    Incident& incident = reading_.begin("", match);
    incident.fatal = false;
    incident.requested = match.exact(match.has(1) ? 1 : 2);
    if (match.has(2)) incident.device = "cpu";
  }

  void host_copy(const Match& match) {
    Incident& incident = start(match);
    incident.is_host_copy = true;
    incident.device = tensorflow_device(match.text(1));
    incident.op = match.text(2);
  }

  // Only the first node after a message is the culprit. Later ones carried the error to the host.
  void node(const Match& match) {
    Incident* incident = awaiting_node();
    if (incident == nullptr || contains(match.text(2), "Recv")) return;
    incident->node = match.text(1).substr(0, max_name_length);
    incident->op = match.text(2);
    if (!match.has(2)) return;
    read_definition(*incident,
                    "[" + std::string(match.text(3)) +
                        match.following({"[[Node", "[[node", "[[{", "Hint:", "Causedby"}));
  }

  void eager_op(const Match& match) {
    Incident* incident = awaiting_node();
    if (incident == nullptr || contains(match.text(1), "inference_") ||
        match.text(1).starts_with("__"))
      return;
    incident->op = match.text(1);
    if (contains(match.word(2), "/")) incident->node = match.word(2);
  }

  // Anything but an OOM that names a node of its own.
  void other_error(const Match& /*match*/) { reading_.awaits_node = false; }

 private:
  Incident& start(const Match& match) {
    Incident& incident = reading_.begin("tensorflow", match);
    incident.kernel_file = std::exchange(kernel_file_, {});
    reading_.awaits_node = true;
    return incident;
  }

  Incident* awaiting_node() {
    return std::exchange(reading_.awaits_node, false) ? reading_.incidents.current() : nullptr;
  }

  Reading& reading_;
  std::string kernel_file_;
  bool has_refused_region_ = false;
};

}  // namespace

Reader tensorflow_reader(Reading& reading) {
  const auto reader = std::make_shared<TensorFlowReader>(reading);
  Rules rules{
      {R"(OP_REQUIRES failed at (\w+\.\w+):\d+ : (?:Resource exhausted|RESOURCE_EXHAUSTED))",
       calling(reader, &TensorFlowReader::kernel_line)},
      {R"(OOM when allocating tensor (?:with|of) shape \[([\d,]*)\]
          (?:and type (bfloat16|float(?:16|32)?|half|double|q?u?int(?:8|16|32|64)|bool|complex(?:64|128)|string))?
          (?:on (/job:[\w/:]*?PU:\d+|/job:[\w/:]*?pu:\d+))?)",
       calling(reader, &TensorFlowReader::tensor)},
      {R"((?:to (/job:[\w/:]*?PU:\d+) in order to run (\w+):)? Dst tensor is not initialized)",
       calling(reader, &TensorFlowReader::host_copy)},
      {R"(inputs=tf\.Tensor\(shape=\(([\d,]+)\))", calling(reader, &TensorFlowReader::layer_input)},
      {R"(create cu(?:dnn|blas) handle: CU[A-Z]+_STATUS_ALLOC_FAILED)",
       calling(reader, &TensorFlowReader::library)},
      {R"(OOM when allocating tensor with shape ((?:dim \{ size: \d+ \})+))",
       calling(reader, &TensorFlowReader::first_wording)},
      {R"(failed to alloc(?:ate [\d.]+[A-Za-z]+ \((\d+) bytes\) from device|(\d+) bytes on host))",
       calling(reader, &TensorFlowReader::refused_region)},
      {R"(on (GPU:\d+) failed\. Status: out of memory|cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY)",
       calling(reader, &TensorFlowReader::bare)},
      {R"((?:(/job:[\w/:]*)\}\}|ResourceExhaustedError:|Resource exhausted:|RESOURCE_EXHAUSTED:|Node: '[^']*'|\.py"?, line \d+, in [\w<>]+?)
          failed to allocate memory)",
       calling(reader, &TensorFlowReader::bare)},
      // Markdown takes `Op[attributes](inputs)` for a link, and drops its brackets.
      {R"(\[\[ (?:Node:|\{\{node|node) ([^=(){}\[\]]+) (?:\}\})? (?:\(defined at [^\[\]]*?:\d+\))?
          (?:= (\w+?) (?:\[|((?:T|dtype|DstT|N|Index|client_terminated)=)))?)",
       calling(reader, &TensorFlowReader::node)},
      {R"(\[Op:(\w+)\] (?:name: ([\w./-]+))?)", calling(reader, &TensorFlowReader::eager_op)},
      {R"(Invalid ?Argument|INVALID_ARGUMENT|NotFoundError|UnknownError|Cancelled ?Error)",
       calling(reader, &TensorFlowReader::other_error)},
  };
  return {std::move(rules),
          {"OOM when", "allocating tensor", "ResourceExhausted", "esource exhausted",
           "RESOURCE_EXHAUSTED", "Dst tensor", "ALLOC_FAILED", "ERROR_OUT_OF_MEMORY"}};
}

void finish_tensorflow(Incident& incident) {
  if (incident.node.empty() && contains(incident.requested_by, "/"))
    incident.node = incident.requested_by;
  if (incident.op.empty()) {
    incident.op = op_from_node(incident.node.empty() ? incident.requested_by : incident.node);
  }
}

}  // namespace oomlab
