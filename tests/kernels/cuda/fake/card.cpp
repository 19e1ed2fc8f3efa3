#include "tests/kernels/cuda/fake/card.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include <unistd.h>

#include "kernels/reference/elements.hpp"

extern "C" const char oomlab_test_double[] = "times and some workspaces are made up";

namespace oomlab::fake_cuda {

std::string setting(std::string_view name) {
  const char* value = std::getenv(fmt::format("OOMLAB_FAKE_{}", name).c_str());
  return value == nullptr ? "" : value;
}

std::int64_t number_setting(std::string_view name, std::int64_t otherwise) {
  return to_integer(setting(name)).value_or(otherwise);
}

GpuProfile card_model() {
  GpuProfile model = find_gpu(setting("MODEL").empty() ? "h100-sxm" : setting("MODEL"));
  if (!setting("MEMORY").empty()) model.total_bytes = parse_size(setting("MEMORY"));
  return model;
}

Bytes other_process_bytes() {
  if (setting("OTHER").empty()) return 0;
  return setting("OTHER_MEMORY").empty() ? 128_MiB : parse_size(setting("OTHER_MEMORY"));
}

std::int64_t most_terms() { return number_setting("MOST_TERMS", 20'000'000); }

Card& card() {
  static Card& state = *new Card;  // Never destroyed: devices may be closed at exit.
  return state;
}

Counts counts() { return card().counts; }

void reset() {
  card().sticky = card().last_error = cudaSuccess;
  card().mallocs = 0;
  card().counts = {.open_handles = card().counts.open_handles};
}

Bytes Card::used_bytes() const {
  Bytes used = other_process_bytes() + (contexts.empty() ? 0 : context_bytes);
  for (const auto& [address, bytes] : allocations) used += round_up(bytes);
  return used;
}

Bytes Card::free_bytes() const {
  return saturating_subtract(card_model().total_bytes, used_bytes());
}

void Card::breach(const std::string& what) {
  fmt::print(stderr, "fake CUDA: {}\n", what);
  ++counts.breaches;
  sticky = cudaErrorIllegalAddress;
}

bool Card::require(const void* pointer, Bytes bytes, std::string_view what, Bytes alignment) {
  const auto address = reinterpret_cast<Address>(pointer);
  auto region = allocations.upper_bound(address);
  if (bytes == 0) return true;
  if (region != allocations.begin() && address % alignment == 0) {
    --region;
    Address end = region->first + region->second;
    // Only the pages of one range may be crossed.
    while (pages.contains(region->first) && pages.contains(end)) end += allocations.at(end);
    if (address + bytes <= end) return true;
  }
  breach(fmt::format("{} ({} bytes at {}, aligned to {}) is not within a live allocation", what,
                     bytes, pointer, alignment));
  return false;
}

bool Card::require_scratch(void* pointer, Bytes bytes, std::string_view what) {
  if (!require(pointer, bytes, what, tensor_alignment)) return false;
  if (bytes != 0) std::memset(pointer, 0xFF, std::min(bytes, 64_KiB));
  return true;
}

void Card::count_handle(int change) {
  const std::scoped_lock lock(mutex);
  counts.open_handles += change;
}

Launch begin_launch(cudaStream_t stream, double terms) {
  Card& state = card();
  if (state.sticky != cudaSuccess) return Launch::failed;
  if (!state.clocks_ms.contains(stream)) {
    state.breach("a launch is not on a stream that the device made");
    return Launch::skip;
  }
  const std::int64_t number = ++state.counts.launches;
  if (state.is_blocked()) ++state.counts.blocked_launches;
  if (number == number_setting("KILL_LAUNCH")) std::raise(SIGKILL);
  while (number == number_setting("HANG_LAUNCH")) ::pause();
  if (number == number_setting("OOM_LAUNCH")) return Launch::out_of_memory;
  if (number == number_setting("STICKY_LAUNCH")) state.sticky = cudaErrorIllegalAddress;
  // Long enough that a timing loop soon has its fill.
  state.clocks_ms[stream] += 1 + terms * 1e-9;
  const auto most = static_cast<double>(most_terms());
  return terms <= most ? Launch::compute : Launch::skip;
}

bool View::is_allocated(std::string_view what, Bytes alignment) const {
  Shape last = dimensions;
  for (std::int64_t& coordinate : last) --coordinate;
  return card().require(data, (index_of(last, strides) + 1) * size_of(dtype), what, alignment);
}

double View::at(const Shape& coordinates) const {
  return load_element(data, dtype, index_of(coordinates, strides));
}

void View::blend(const Shape& coordinates, double value, double alpha, double beta) const {
  store_element(data, dtype, index_of(coordinates, strides),
                alpha * value + (beta == 0 ? 0 : beta * at(coordinates)));
}

bool advance(Shape& coordinates, const Shape& dimensions) {
  for (std::size_t axis = coordinates.size(); axis-- > 0;) {
    if (++coordinates[axis] < dimensions[axis]) return true;
    coordinates[axis] = 0;
  }
  return false;
}

double scalar_for(DType data, const void* scalar) {
  return load_element(scalar, accumulator_of(data), 0);
}

}  // namespace oomlab::fake_cuda
