#pragma once

#include "repro/incident.hpp"

// How TensorFlow describes a node.
namespace oomlab {

// "float", "DT_FLOAT" and "float32" are all "f32".
std::string tensorflow_type(std::string_view printed);
// "gpu:0" or "cpu"; empty if the text names no device.
std::string tensorflow_device(std::string_view text);
// `Conv2D[T=DT_FLOAT, data_format="NHWC", ...](inputs)`
void read_node_definition(Incident& incident, const std::string& definition);
// Once the whole log is read: fills in those that it lacks from the names that it has.
void infer_node_and_op(Incident& incident);

}  // namespace oomlab
