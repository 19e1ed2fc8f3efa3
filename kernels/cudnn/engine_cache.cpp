#include "kernels/cudnn/engine_cache.hpp"

#include "kernels/cudnn/backend.hpp"

namespace oomlab {

std::vector<Engine> EngineCache::get(const std::string& card, const ConvOp& op, EngineScope scope,
                                     const std::function<std::vector<Engine>()>& list) {
  Family family{card, scope, op};
  std::get<ConvOp>(family).input[0] = 0;
  std::optional<Answer> answer = find(family, op.input[0]);
  if (!answer) {
    try {
      answer = list();
    } catch (const LibraryFailure&) {
      throw;  // It may not happen again.
    } catch (const Unsupported& refusal) {
      answer = refusal.what();
    }
    store(family, op.input[0], *answer);
  }
  if (const auto* reason = std::get_if<std::string>(&*answer)) throw Unsupported("{}", *reason);
  return std::get<std::vector<Engine>>(*std::move(answer));
}

std::optional<EngineCache::Answer> EngineCache::find(const Family& family, std::int64_t batch) {
  const std::scoped_lock lock(mutex_);
  const auto batches = families_.find(family);
  if (batches == families_.end()) return std::nullopt;
  const auto answer = batches->second.find(batch);
  if (answer == batches->second.end()) return std::nullopt;
  return answer->second;
}

void EngineCache::store(const Family& family, std::int64_t batch, const Answer& answer) {
  constexpr std::size_t family_weight = 4;
  constexpr std::size_t refusal_weight = 2;
  const std::scoped_lock lock(mutex_);
  if (held_ >= most_engines_) {
    families_.clear();
    held_ = 0;
  }
  const auto [batches, is_new] = families_.try_emplace(family);
  batches->second.emplace(batch, answer);
  const auto* engines = std::get_if<std::vector<Engine>>(&answer);
  held_ += (is_new ? family_weight : 0) +
           (engines != nullptr && !engines->empty() ? engines->size() : refusal_weight);
}

}  // namespace oomlab
