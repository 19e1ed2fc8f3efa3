#pragma once

#include <string>

namespace oomlab {

// Makes this process and its workers use the cuDNN in a folder, or in a Python or conda
// environment. Throws InputError if there is none.
void choose_cudnn(const std::string& folder);

// Loads that cuDNN, if one is chosen, so that the CUDA module binds to it.
void load_chosen_cudnn();

}  // namespace oomlab
