#pragma once

#include <dlfcn.h>

namespace oomlab::testing {

// cuDNN lists the engines that it compiles at run time only if libcuda.so.1 loads. On a machine
// without a driver, the toolkit's stub stands in for it from the program's start.
inline const bool has_driver_library = ::dlopen("libcuda.so.1", RTLD_LAZY) != nullptr ||
                                       ::dlopen(OOMLAB_DRIVER_STUB, RTLD_LAZY) != nullptr;

}  // namespace oomlab::testing
