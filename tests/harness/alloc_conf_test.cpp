#include "harness/memory/alloc_conf.hpp"

#include "tests/support/matchers.hpp"

namespace oomlab {
namespace {

using testing::is_refused_with;

TEST(AllocConfs, AreReadAndWrittenBack) {
  const AllocConf conf = parse_alloc_conf(
      "export PYTORCH_CUDA_ALLOC_CONF=\"max_split_size_mb:64, pinned_num_register_threads:8,"
      "roundup_power2_divisions:[2:8,8:2,>:4],garbage_collection_threshold:.6,backend:native\"");
  EXPECT_EQ(alloc_conf_text(conf),
            "max_split_size_mb:64,roundup_power2_divisions:[2:8,4:0,8:2,>:4],"
            "garbage_collection_threshold:0.6");
  EXPECT_EQ(parse_alloc_conf(alloc_conf_text(conf)), conf);
  EXPECT_EQ(alloc_conf_text(parse_alloc_conf("expandable_segments:False")), "");
}

TEST(AllocConfs, WhatPyTorchRefusesIsRefused) {
  for (const auto& [text, message] : {
           std::pair("expandable_segment:True", "did you mean 'expandable_segments'"),
           std::pair("expandable_segments:true", "True or False"),
           std::pair("expandable_segments=True", "key:value"),
           std::pair("max_split_size_mb:19", "at least 20"),
           std::pair("max_split_size_mb:24,large_segment_size_mb:32", "at least 32"),
           std::pair("large_segment_size_mb:10", "more than 10"),
           std::pair("roundup_power2_divisions:3", "powers of two"),
           std::pair("roundup_power2_divisions:[2:4", "lacks its ']'"),
           std::pair("garbage_collection_threshold:1", "below 1"),
           std::pair("per_process_memory_fraction:nan", "from 0 to 1"),
           std::pair("backend:cudaMallocAsync", "only backend:native"),
       }) {
    const auto parse = [given = text] { parse_alloc_conf(given); };
    EXPECT_THAT(parse, is_refused_with(message)) << text;
  }
}

}  // namespace
}  // namespace oomlab
