#include <map>
#include <random>

#include <gtest/gtest.h>

#include "harness/memory/trace.hpp"

namespace oomlab {
namespace {

// Random requests, frees and emptyings, with every law checked after each.
void churn_under(const TraceSettings& settings, unsigned seed) {
  constexpr Bytes capacity = 500_MiB;
  CountedMemory memory(capacity);
  std::unique_ptr<Allocator> allocator = trace_allocator(settings, memory);
  std::mt19937_64 dice(seed);
  std::map<Address, Block> live;
  Bytes total = 0;
  int failures = 0;
  for (int step = 0; step < 1500; ++step) {
    if (dice() % 100 == 0) {
      allocator->empty_cache();
    } else if (!live.empty() && dice() % 100 < (step / 250 % 2 == 0 ? 35U : 60U)) {
      const auto victim = std::next(live.begin(), static_cast<int>(dice() % live.size()));
      total -= victim->second.size;
      allocator->release(victim->second);
      live.erase(victim);
    } else {
      const Bytes bytes = 1 + dice() % (128_MiB >> dice() % 12);
      const std::optional<Block> block = allocator->allocate_on(dice() % 4 == 0 ? 1 : 0, bytes);
      failures += block ? 0 : 1;
      if (!block) continue;
      ASSERT_GE(block->size, bytes);
      const auto [at, is_new] = live.emplace(allocator->address_of(*block), *block);
      ASSERT_TRUE(is_new);
      ASSERT_TRUE(at == live.begin() ||
                  std::prev(at)->first + std::prev(at)->second.size <= at->first);
      ASSERT_TRUE(std::next(at) == live.end() || at->first + block->size <= std::next(at)->first);
      total += block->size;
    }
    ASSERT_EQ(allocator->in_use(), total);
    ASSERT_GE(allocator->reserved(), total);
    ASSERT_EQ(allocator->reserved() + memory.free_bytes(), capacity);
  }
  EXPECT_GT(failures, 0);
  // Every other run ends with blocks in use, which the destructor must give back too.
  if (seed % 2 == 0) {
    for (const auto& [address, block] : live) allocator->release(block);
    // Either holds only if all neighbours have merged.
    allocator->empty_cache();
    if (settings.allocator == AllocatorKind::caching) {
      EXPECT_EQ(allocator->reserved(), 0);
    } else if (!settings.bfc.allow_growth || settings.bfc.garbage_collection) {
      EXPECT_TRUE(allocator->allocate(settings.limit_bytes));
    }
  }
  allocator.reset();
  EXPECT_EQ(memory.free_bytes(), capacity);
}

TEST(AllocatorLaws, HoldForBfcUnderEveryOption) {
  for (unsigned seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    churn_under({.limit_bytes = 400_MiB,
                 .bfc = {.allow_growth = (seed & 2U) != 0,
                         .garbage_collection = (seed & 4U) != 0,
                         .backs_off_once = (seed & 8U) != 0}},
                seed);
  }
}

TEST(AllocatorLaws, HoldForTheCachingAllocatorUnderEveryMixOfOptions) {
  const std::vector<std::string> options{"max_split_size_mb:32",
                                         "max_non_split_rounding_mb:40",
                                         "large_segment_size_mb:14",
                                         "roundup_power2_divisions:[2:8,16:2,>:4]",
                                         "garbage_collection_threshold:0.5",
                                         "per_process_memory_fraction:0.8",
                                         "expandable_segments:True"};
  for (unsigned mix = 0; mix < 1U << options.size(); ++mix) {
    std::string conf;
    for (std::size_t bit = 0; bit < options.size(); ++bit) {
      if ((mix >> bit & 1U) != 0) conf += options[bit] + ",";
    }
    SCOPED_TRACE(conf);
    for (const unsigned seed : {2 * mix, 2 * mix + 1}) {
      churn_under({.allocator = AllocatorKind::caching,
                   .device_total_bytes = 500_MiB,
                   .alloc_conf = parse_alloc_conf(conf)},
                  seed);
    }
  }
}

}  // namespace
}  // namespace oomlab
