#include "tests/cli/program.hpp"

namespace oomlab::testing {
namespace {

TEST_F(Program, AnInstallationWorksFromAnyFolder) {
  ASSERT_EQ(shell("cmake --install " + shell_quote(built("")) + " --prefix \"$PWD/a b\"").status,
            0);
  const Finished explained = shell(
      "cd 'a b/share/doc/oomlab' && ../../../bin/oomlab explain examples/conv-fragmented.log");
  EXPECT_EQ(explained.status, 0) << explained.err;
  for (const auto& [module, device] : {std::pair{"cuda", "t4"}, {"cpu", "cpu"}}) {
    if (!has_module(module)) continue;
    EXPECT_EQ(shell(fmt::format("'a b/bin/oomlab' bisect conv1d --max-batch 2 --device {}", device))
                  .status,
              0);
  }
  EXPECT_THAT(read_file(folder / "a b/share/man/man1/oomlab.1", 1_MiB),
              ::testing::HasSubstr("\\-\\-threshold"));
  folder.write(
      "complete.sh",
      ". 'a b/share/bash-completion/completions/oomlab'\n"
      "COMP_WORDS=(oomlab compare --thr) COMP_CWORD=2; _oomlab; echo \"${COMPREPLY[*]}\"\n");
  EXPECT_EQ(shell("bash complete.sh").out, "--threshold\n");
}

}  // namespace
}  // namespace oomlab::testing
