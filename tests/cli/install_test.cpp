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
  folder.write("complete.sh",
               ". 'a b/share/bash-completion/completions/oomlab'\n"
               "COMP_WORDS=(oomlab \"$@\") COMP_CWORD=$#; _oomlab; echo \"${COMPREPLY[*]}\"\n");
  for (const auto& [typed, offered] : {std::pair{"compare --thr", "--threshold"},
                                       {"sweep --device t4,rtx4", "t4,rtx4090"},
                                       {"bisect resnet5", "resnet50"},
                                       {"explain a --format ma", "markdown"},
                                       {"submit -- algos --ap", "--api"}}) {
    EXPECT_EQ(trim(shell(fmt::format("bash complete.sh {}", typed)).out), offered);
  }
}

TEST_F(Program, EveryHelpFitsATerminal) {
  for (const char* command : {"", "explain", "repro", "algos", "sweep", "bisect", "submit", "merge",
                              "replay", "compare", "report", "devices", "selftest"}) {
    const Finished help = run(fmt::format("help {}", command));
    EXPECT_EQ(help.status, 0) << command;
    for (const std::string& line : split(help.out, '\n')) EXPECT_LE(line.size(), 80) << line;
  }
}

}  // namespace
}  // namespace oomlab::testing
