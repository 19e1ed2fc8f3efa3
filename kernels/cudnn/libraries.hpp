#pragma once

#include <map>
#include <string>
#include <string_view>

namespace oomlab {

// libcudnn opens its other libraries on demand, and aborts the process or silently lists no
// engines if one is missing. These open them first and throw a DeviceError that names it.

// Returns the version and the paths of what was loaded.
const std::map<std::string, std::string>& load_cudnn();

// One more part of cuDNN, such as "ops". Returns its path.
std::string load_cudnn_part(std::string_view part);

// The file that provides a function, with links resolved.
std::string library_path_of(const void* function);

// 919 for cuDNN 9.19.x.
int cudnn_release();

}  // namespace oomlab
