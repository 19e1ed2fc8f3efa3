#include "harness/runner.hpp"

namespace oomlab {

Trial LocalRunner::trial(const Case& subject, Depth depth) {
  bench_.reset();
  return run_trial(subject, *device_, depth);
}

EngineList LocalRunner::engines(const Op& op, EngineScope scope) {
  try {
    return {device_->engines(op, scope)};
  } catch (const Unsupported& error) {
    return {{}, Outcome::unsupported, error.what()};
  }
}

EngineResult LocalRunner::try_engine(const Op& op, const Engine& engine, Bytes limit, Depth depth) {
  if (!bench_ || bench_->op() != op || bench_->limit() != limit) {
    bench_.reset();
    bench_ = std::make_unique<EngineBench>(*device_, op, limit);
  }
  return bench_->try_engine(engine, depth);
}

}  // namespace oomlab
