#include "kernels/gpu_profile.hpp"

#include <algorithm>

#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace oomlab {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// The T4's file with the line of one key replaced.
std::string t4_profile_with(const std::string& key, const std::string& line) {
  std::string text;
  for (const std::string& old : split(gpu_profile_text(find_gpu("t4")), '\n')) {
    text += (old.starts_with(key + " =") ? line : old) + "\n";
  }
  return text;
}

TEST(GpuProfile, TheCatalogueHasTheCommonModelsByMemory) {
  for (const std::string& id : split("t4 rtx2080ti rtx3060 rtx3090 rtx4090 rtx5090 a6000 l4 "
                                     "a100-40gb a100-80gb h100-sxm h200 b200 v100-16gb gtx1080ti",
                                     ' ')) {
    EXPECT_EQ(find_gpu(id).id, id);
  }
  EXPECT_TRUE(std::ranges::is_sorted(gpu_catalogue(), {}, &GpuProfile::total_bytes));
  EXPECT_EQ(find_gpu("T4").usable_bytes(), 15'642'329'088 - 1_GiB);
  EXPECT_THAT(find_gpu("t4").assumed, ::testing::ElementsAre("reserve"));
}

TEST(GpuProfile, EveryModelSurvivesBeingWritten) {
  for (const GpuProfile& profile : gpu_catalogue()) {
    EXPECT_EQ(parse_gpu_profile(gpu_profile_text(profile), "a/" + profile.id + ".toml"), profile);
  }
}

TEST(GpuProfile, APathNamesAFile) {
  EXPECT_EQ(find_gpu(OOMLAB_SOURCE_DIR "/configs/gpus/l4.toml"), find_gpu("l4"));
  EXPECT_THAT([] { find_gpu("absent.toml"); }, ThrowsMessage<InputError>(HasSubstr("absent.toml")));
}

TEST(GpuProfile, AnUnknownModelGetsTheNearest) {
  EXPECT_THAT([] { find_gpu("rtx409"); }, ThrowsMessage<InputError>(HasSubstr("'rtx4090'")));
}

TEST(GpuProfile, AFileMaySetItsReserve) {
  const std::string text = t4_profile_with("reserve", "reserve = \"300 MiB\"");
  EXPECT_EQ(parse_gpu_profile(text, "x.toml").reserve_bytes, 300_MiB);
}

TEST(GpuProfile, BadValuesAreRefusedWithTheirLine) {
  const std::vector<std::array<std::string, 3>> faults{
      {"schema", "schema = 2", "x.toml:1:"},
      {"name", "name = \"" + std::string(256, 'a') + "\"", "x.toml:2:"},
      {"name", R"(name = "a\nb")", "x.toml:2:"},
      {"compute_capability", "compute_capability = \"7.7\"", "x.toml:3:"},
      {"compute_capability", "compute_capability = 7.5", "x.toml:3:"},
      {"sm_count", "sm_count = 0", "x.toml:4:"},
      {"sm_count", "sm_count = 4294967297", "x.toml:4:"},
      {"sm_count", "sm_cuont = 40", "'sm_count'"},
      {"memory", "", "'memory' is missing"},
      {"reserve", "reserve = \"16 GiB\"", "x.toml:6:"},
      {"l2_cache", "l2_cache = \"4 GiB\"", "x.toml:7:"},
      {"assumed", "assumed = [\"reserv\"]", "'reserve'"}};
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { parse_gpu_profile(t4_profile_with(fault[0], fault[1]), "x.toml"); },
                ThrowsMessage<InputError>(HasSubstr(fault[2])))
        << fault[1];
  }
}

}  // namespace
}  // namespace oomlab
