#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/cases/case_file.hpp"
#include "io/toml_table.hpp"

namespace oomlab {
namespace {

class CaseWriter {
 public:
  std::string write(const Case& subject) && {
    key("schema", case_schema);
    key("name", subject.name);
    key("framework", subject.framework);
    key("mode", subject.mode);
    key("pass", subject.pass);
    if (subject.optimizer != Optimizer::none) key("optimizer", subject.optimizer);
    key("batch", subject.batch);
    key("dtype", subject.dtype);
    key("layout", subject.layout);
    if (!subject.input.empty()) input(subject.input);
    if (subject.engine) key("engine", subject.engine->text());
    key("workspace_limit", subject.workspace_limit);
    if (subject.deterministic) key("deterministic", true);
    if (!subject.allow_tf32) key("allow_tf32", false);
    if (subject.cudnn_benchmark) key("cudnn_benchmark", true);
    key("platform", subject.platform);
    key("compute_layout", subject.compute_layout);
    if (!subject.assumed.empty()) {
      text_ += "assumed = [\n";
      for (const std::string& line : subject.assumed) text_ += "  " + toml_quote(line) + ",\n";
      text_ += "]\n";
    }
    for (const Layer& each : subject.layers) layer(each);
    if (subject.expect) expectation(*subject.expect);
    memory(subject.memory);
    return std::move(text_);
  }

 private:
  template <typename Value>
  void key(std::string_view name, const Value& value) {
    if constexpr (Named<Value>) {
      key(name, name_of(value));
    } else if constexpr (std::is_same_v<Value, std::string>) {
      text_ += fmt::format("{} = {}\n", name, toml_quote(value));
    } else {
      text_ += fmt::format("{} = {}\n", name, value);
    }
  }

  template <typename Value>
  void key(std::string_view name, const std::optional<Value>& value) {
    if (value) key(name, *value);
  }

  void input(const Shape& shape) {
    static const std::vector<std::vector<std::string_view>> keys{
        {"features"},
        {"channels", "width"},
        {"channels", "height", "width"},
        {"channels", "depth", "height", "width"}};
    std::vector<std::string> parts;
    if (shape.size() > keys.size()) {
      parts.push_back(fmt::format("shape = {}", shape));
    } else {
      for (const std::string_view name : keys[shape.size() - 1]) {
        parts.push_back(fmt::format("{} = {}", name, shape[parts.size()]));
      }
    }
    text_ += fmt::format("input = {{ {} }}\n", fmt::join(parts, ", "));
  }

  void layer(const Layer& layer) {
    text_ += "\n[[layer]]\n";
    key("op", layer.kind);
    if (!layer.name.empty()) key("name", layer.name);
    if (layer.kind == LayerKind::conv2d) {
      key("filters", layer.filters);
      key("kernel", layer.kernel);
      key("stride", layer.stride);
      key("dilation", layer.dilation);
      if (layer.padding.amounts.empty()) {
        key("padding", std::string(layer.padding.same ? "same" : "valid"));
      } else {
        key("padding", layer.padding.amounts);
      }
      key("groups", layer.groups);
    }
    if (layer.kind == LayerKind::dense) key("units", layer.units);
    if (layer.kind == LayerKind::request) key("bytes", layer.bytes);
    if (layer.bias) key("bias", true);
    if (!layer.perm.empty()) key("perm", layer.perm);
    if (!layer.shape.empty()) key("shape", layer.shape);
    key("to", layer.to);
  }

  void expectation(const Expectation& expect) {
    text_ += "\n[expect]\n";
    key("tensor", expect.tensor);
    key("shape", expect.shape);
    key("bytes", expect.bytes);
    key("evidence", expect.evidence);
    if (expect.is_batch_assumed) key("batch_is_assumed", true);
    if (expect.window) key("window", std::vector{expect.window->from, expect.window->to});
  }

  void memory(const MemoryConditions& memory) {
    if (!memory.limit && memory.held == 0 && !memory.allocator && !memory.allow_growth &&
        !memory.garbage_collection && memory.alloc_conf.empty()) {
      return;
    }
    text_ += "\n[memory]\n";
    key("limit", memory.limit);
    if (memory.held != 0) key("held", memory.held);
    key("allocator", memory.allocator);
    if (memory.allow_growth) key("allow_growth", true);
    key("garbage_collection", memory.garbage_collection);
    if (!memory.alloc_conf.empty()) key("alloc_conf", memory.alloc_conf);
    if (!memory.heap) return;
    key("next_region", memory.heap->next_region_bytes);
    text_ += "\n# Chunks in address order, in bytes. Free ones are negative.";
    for (const HeapRegion& each : memory.heap->regions) region(each);
  }

  void region(const HeapRegion& region) {
    constexpr std::size_t chunks_per_line = 12;
    std::vector<std::string> tensors;
    text_ += "\n[[memory.region]]\nchunks = [";
    for (std::size_t index = 0; index < region.chunks.size(); ++index) {
      const HeapChunk& chunk = region.chunks[index];
      if (index > 0) text_ += index % chunks_per_line == 0 ? ",\n  " : ", ";
      text_ += fmt::format("{}{}", chunk.in_use ? "" : "-", chunk.size);
      if (!chunk.tensor.empty()) {
        tensors.push_back(
            fmt::format("{{ name = {}, chunk = {} }}", toml_quote(chunk.tensor), index));
      }
    }
    text_ += "]\n";
    if (!tensors.empty()) text_ += fmt::format("tensors = [{}]\n", fmt::join(tensors, ", "));
  }

  std::string text_;
};

}  // namespace

std::string case_text(const Case& subject) { return CaseWriter().write(subject); }

}  // namespace oomlab
