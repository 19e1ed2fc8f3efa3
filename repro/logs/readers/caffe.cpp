#include "repro/logs/readers/readers.hpp"

namespace oomlab {

Reader caffe_reader(Reading& reading) {
  return {{bare_failure(reading, "caffe",
                        R"(error == cudaSuccess \(2 vs\. 0\)|
                           status == CU[A-Z]+_STATUS_SUCCESS \(\d+ vs\. 0\) CU[A-Z]+_STATUS_ALLOC_FAILED)"),
           {R"(host allocation of size (\d+) failed)",
            [&](const Match& match) {
              Incident& incident = reading.begin("caffe", match);
              incident.device = "cpu";
              incident.requested = match.exact(1);
            }}},
          {"(2 vs. 0)", "host allocation of"}};
}

}  // namespace oomlab
