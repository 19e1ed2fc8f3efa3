#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#include "kernels/device.hpp"

namespace oomlab {

// Remembers convolutions' engine lists, refusals included. Thread-safe. It forgets everything when
// it is full: a search over batches revisits in cycles, so the oldest entries are no worse than
// the newest.
class EngineCache {
 public:
  // An engine takes about 200 bytes.
  explicit EngineCache(std::size_t most_engines = 600'000) : most_engines_(most_engines) {}

  // Calls `list`, without holding the lock, unless the answer for this card is known.
  std::vector<Engine> get(const std::string& card, const ConvOp& op, EngineScope scope,
                          const std::function<std::vector<Engine>()>& list);

 private:
  using Answer = std::variant<std::vector<Engine>, std::string>;  // or the reason for a refusal
  // Most entries differ only in the batch, so the rest of the op is stored once.
  using Family = std::tuple<std::string, EngineScope, ConvOp>;

  std::optional<Answer> find(const Family& family, std::int64_t batch);
  void store(const Family& family, std::int64_t batch, const Answer& answer);

  std::size_t most_engines_;
  std::mutex mutex_;
  std::map<Family, std::unordered_map<std::int64_t, Answer>> families_;
  std::size_t held_ = 0;
};

}  // namespace oomlab
