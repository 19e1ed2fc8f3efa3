#include "repro/logs/readers/readers.hpp"

namespace oomlab {

Reader paddle_reader(Reading& reading) {
  const auto op = std::make_shared<std::string>();
  return {{{R"(Operator (\w+) raises an)", [op](const Match& match) { *op = match.text(1); }},
           {R"(Out of memory error on GPU (\d{1,2})\. Cannot allocate)" OOMLAB_SIZE
            R"(memory on GPU \d+,
               (?:)" OOMLAB_SIZE
            R"(memory has been allocated and)? available memory is only)" OOMLAB_SIZE,
            [&reading, op](const Match& match) {
              Incident& incident = reading.begin("paddle", match);
              incident.device = fmt::format("gpu:{}", match.text(1));
              incident.requested = match.rounded(2);
              incident.op = std::exchange(*op, {});
              // Some builds print zero for both, which cannot be true. The first is the whole
              // card's use.
              const std::optional<Figure> used = match.rounded(4);
              if (!used || used->value != 0) incident.device_free = match.rounded(6);
            }},
           {R"(on GPU (\d{1,2})\. Cannot allocate)" OOMLAB_SIZE
            "GPU memory, available memory is" OOMLAB_SIZE,
            [&](const Match& match) {
              Incident& incident = reading.begin("paddle", match);
              incident.device = fmt::format("gpu:{}", match.text(1));
              incident.requested = match.rounded(2);
              incident.device_free = match.rounded(4);
            }},
           {R"(allocating <= available failed, (\d+) > (\d+))",
            [&](const Match& match) {
              Incident& incident = reading.begin("paddle", match);
              incident.requested = match.exact(1);
              incident.device_free = match.last_exact(2);
            }},
           {R"(\[operator < (\w+) > error\])",
            [&](const Match& match) {
              if (Incident* incident = reading.open("paddle", match)) incident->op = match.text(1);
            }},
           {R"(Fail to alloc memory of (\d+) size)",
            [&](const Match& match) {
              Incident& incident = reading.begin("paddle", match);
              incident.device = "cpu";
              incident.requested = match.exact(1);
            }},
           bare_failure(reading, "paddle", R"(\(External\) CUDA error\(2\), out of memory)")},
          {"Cannot allocate", "Fail to alloc", "available failed"}};
}

}  // namespace oomlab
