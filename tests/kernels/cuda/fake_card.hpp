#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "kernels/modules.hpp"
#include "tests/kernels/cuda/fake/fake_cuda.hpp"

namespace oomlab::testing {

// A test on the double. It must leave no handle open and no rule broken.
class FakeCard : public ::testing::Test {
 protected:
  void SetUp() override { fake_cuda::reset(); }

  void TearDown() override {
    for (const std::string& variable : variables_) ::unsetenv(variable.c_str());
    EXPECT_EQ(fake_cuda::counts().open_handles, 0);
    EXPECT_EQ(fake_cuda::counts().breaches, 0);
  }

  // Sets OOMLAB_FAKE_<name> for this test.
  void set(const std::string& name, const std::string& value) {
    ::setenv(variables_.emplace_back("OOMLAB_FAKE_" + name).c_str(), value.c_str(), 1);
  }

 private:
  std::vector<std::string> variables_{"OOMLAB_HOST_PIDS"};
};

}  // namespace oomlab::testing
