#pragma once

#include "repro/incident.hpp"

// What the failed tensor is, as far as its node and shape tell.

namespace oomlab {

enum class TensorOrigin {
  unknown,
  activation,  // its first axis is a batch
  weight,      // or a weight's gradient or update
  optimizer_slot,
};

TensorOrigin origin_of(const Incident& incident, const LogContext& context);

inline bool ignores_batch(TensorOrigin origin) {
  return origin == TensorOrigin::weight || origin == TensorOrigin::optimizer_slot;
}

// Whether the failure came while variables were being created, before any data.
bool is_initialisation(const Incident& incident);

// [K, C, 3, 3] is cuDNN's order for a filter, and a far likelier one than images of 3x3 pixels.
bool looks_like_converted_filter(const Incident& incident, const LogContext& context);

// The optimizer that the node's name mentions, as --optimizer spells it; or empty.
std::string named_optimizer(const Incident& incident);

// The source line that made this convolution, if the traceback shows it.
const SourceConvolution* source_of(const Incident& incident, const LogContext& context);

// Whether TensorFlow 1.x ran a dilated convolution as a plain one on a multiplied batch.
bool has_multiplied_batch(const Incident& incident);

// The samples in an activation, with that multiplication undone; nullopt if it cannot be told.
std::optional<std::int64_t> samples_in(const Incident& incident, const LogContext& context);

}  // namespace oomlab
