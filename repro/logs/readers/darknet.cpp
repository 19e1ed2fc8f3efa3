#include "repro/logs/readers/readers.hpp"

namespace oomlab {

Reader darknet_reader(Reading& reading) {
  // PyTorch writes "CUDA error", in lower case.
  return {
      {bare_failure(reading, "darknet",
                    "CUDA Error (?:Prev)?: out of memory|cuDNN Error: CUDNN_STATUS_ALLOC_FAILED")},
      {"out of memory"}};
}

}  // namespace oomlab
