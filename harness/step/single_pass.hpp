#pragma once

#include "harness/frameworks/framework.hpp"

// The parts of a step that stand alone, with no tape.

namespace oomlab {

Tensor provide_output_gradient(Executor& executor, const PlacedLayer& layer, DType dtype);

void take_request(Executor& executor, const PlacedLayer& layer);
void initialise_layers(Executor& executor, Framework& framework,
                       const std::vector<PlacedLayer>& layers);
// One of the four ops, given only what that pass reads.
void take_backward_pass(const Case& subject, Executor& executor, Framework& framework,
                        const PlacedLayer& layer, Pass pass);

}  // namespace oomlab
