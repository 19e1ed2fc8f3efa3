#include "kernels/cpu/host_tensor.hpp"

#include <algorithm>

#include "kernels/cpu/loops.hpp"
#include "kernels/cpu/short_floats.hpp"

namespace oomlab {
namespace {

template <typename A, typename T>
OOMLAB_EVERY_VECTOR_WIDTH void widen(const T* from, Stretch stretch, A* to) {
  if (stretch.stride == 0) {
    std::fill_n(to, stretch.count, A(Wide<T>(*from)));
  } else if (stretch.stride == 1) {
    for (std::int64_t at = 0; at < stretch.count; ++at) to[at] = A(Wide<T>(from[at]));
  } else {
    for (std::int64_t at = 0; at < stretch.count; ++at)
      to[at] = A(Wide<T>(from[at * stretch.stride]));
  }
}

template <typename A, typename T>
OOMLAB_EVERY_VECTOR_WIDTH void narrow(const A* from, Stretch stretch, T* to) {
  if (stretch.stride == 1) {
    for (std::int64_t at = 0; at < stretch.count; ++at) to[at] = T(Wide<T>(from[at]));
  } else {
    for (std::int64_t at = 0; at < stretch.count; ++at)
      to[at * stretch.stride] = T(Wide<T>(from[at]));
  }
}

}  // namespace

template <typename A>
const A* HostView<A>::read(const Stretch& stretch, A* scratch) const {
  if (is_direct(stretch)) return room(stretch, scratch);
  with_element_type(dtype, [&]<typename T>(T* /*type*/) {
    widen(static_cast<const T*>(data) + stretch.first, stretch, scratch);
  });
  return scratch;
}

template <typename A>
void HostView<A>::write(const Stretch& stretch, const A* values) const {
  if (values == room(stretch, nullptr)) return;
  with_element_type(dtype, [&]<typename T>(T* /*type*/) {
    narrow(values, stretch, static_cast<T*>(data) + stretch.first);
  });
}

template struct HostView<float>;
template struct HostView<double>;

}  // namespace oomlab
