#include "core/graph.hpp"
#include "harness/onnx/read_onnx.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace oomlab;
  try {
    Case subject = parse_onnx({data, size}, "/nonexistent/model.onnx");
    subject.batch = 3;
    place_layers(subject);
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
