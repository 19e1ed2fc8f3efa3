#include "kernels/cudnn/engine_cache.hpp"

#include <gtest/gtest.h>

#include "kernels/cudnn/backend.hpp"

namespace oomlab {
namespace {

ConvOp at_batch(std::int64_t batch) { return {.input = {batch, 1, 1, 1}}; }

TEST(EngineCache, ListsOnceForEachCardOpAndScope) {
  EngineCache cache;
  Bytes calls = 0;
  const auto ask = [&](const char* card, std::int64_t batch, EngineScope scope) {
    const auto list = [&] { return std::vector{Engine{"e", ++calls}}; };
    return cache.get(card, at_batch(batch), scope, list).at(0).workspace_bytes;
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(ask("a", 1, EngineScope::first), 1);
    EXPECT_EQ(ask("a", 2, EngineScope::first), 2);
    EXPECT_EQ(ask("b", 1, EngineScope::first), 3);
    EXPECT_EQ(ask("a", 1, EngineScope::all), 4);
  }
}

TEST(EngineCache, RemembersRefusalsButNotFailures) {
  EngineCache cache;
  const auto ask = [&](const std::function<std::vector<Engine>()>& list) {
    return cache.get("a", at_batch(1), EngineScope::first, list);
  };
  EXPECT_THROW(ask([]() -> std::vector<Engine> { throw LibraryFailure("once"); }), LibraryFailure);
  EXPECT_THROW(ask([]() -> std::vector<Engine> { throw Unsupported("never"); }), Unsupported);
  try {
    ask([] { return std::vector<Engine>(1); });
    ADD_FAILURE() << "the refusal was forgotten";
  } catch (const Unsupported& refusal) {
    EXPECT_STREQ(refusal.what(), "never");
  }
}

TEST(EngineCache, ForgetsWhenFull) {
  EngineCache cache(50);
  int calls = 0;
  const auto list = [&] { return ++calls, std::vector<Engine>(10); };
  for (const std::int64_t batch : {1, 2, 3, 4, 5, 6, 6, 1}) {
    cache.get("a", at_batch(batch), EngineScope::first, list);
  }
  EXPECT_EQ(calls, 7);
}

}  // namespace
}  // namespace oomlab
