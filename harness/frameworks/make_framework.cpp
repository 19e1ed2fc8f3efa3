#include "harness/frameworks/pytorch.hpp"
#include "harness/frameworks/tensorflow.hpp"

namespace oomlab {

std::unique_ptr<Framework> make_framework(const Case& subject, const Target& target,
                                          Executor& executor) {
  switch (subject.framework) {
    case FrameworkKind::none:
      return std::make_unique<Framework>(subject, target, executor);
    case FrameworkKind::pytorch:
      return std::make_unique<PyTorch>(subject, target, executor);
    default:
      return std::make_unique<TensorFlow>(subject, target, executor);
  }
}

}  // namespace oomlab
