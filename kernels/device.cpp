#include "kernels/device.hpp"

#include <algorithm>

namespace oomlab {

bool Engine::has(EngineNote note) const { return std::ranges::find(notes, note) != notes.end(); }

}  // namespace oomlab
