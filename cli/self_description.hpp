#pragma once

#include <CLI/CLI.hpp>

// What is installed beside the program, made from its own flags so that it cannot fall behind.

namespace oomlab {

std::string manual_page(const CLI::App& app);
std::string bash_completion(const CLI::App& app);

}  // namespace oomlab
