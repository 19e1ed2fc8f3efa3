#pragma once

#include <memory>
#include <type_traits>

namespace oomlab {

template <auto Destroy>
struct Destroyer {
  // Destruction fails only after a sticky error, which has been reported by then.
  template <typename Handle>
  void operator()(Handle handle) const noexcept {
    static_cast<void>(Destroy(handle));
  }
};

// Owns one of the C libraries' handles.
template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

}  // namespace oomlab
