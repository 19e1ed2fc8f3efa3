#include "kernels/cpu/host_memory.hpp"

#include <algorithm>

#include <sys/mman.h>
#include <unistd.h>

namespace oomlab {
namespace {

Bytes page_bytes() { return static_cast<Bytes>(::sysconf(_SC_PAGESIZE)); }

Bytes whole_pages(Bytes bytes) {
  return round_down(std::max<Bytes>(bytes, 1) + page_bytes() - 1, page_bytes());
}

}  // namespace

std::optional<Address> HostMemory::reserve(Bytes bytes) {
  if (bytes > free_) return std::nullopt;
  // Under an address-space limit, a region must leave room for the heap and for generated code.
  constexpr Bytes headroom = 64_MiB;
  const Bytes length = whole_pages(bytes);
  void* region = ::mmap(nullptr, length + headroom, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (region == MAP_FAILED) return std::nullopt;
  ::munmap(static_cast<char*>(region) + length, headroom);
  ::madvise(region, length, MADV_HUGEPAGE);  // only advice: a kernel without them refuses it
  free_ -= bytes;
  return reinterpret_cast<Address>(region);
}

void HostMemory::release(Address region, Bytes bytes) noexcept {
  ::munmap(reinterpret_cast<void*>(region), whole_pages(bytes));
  free_ += bytes;
}

std::optional<Address> HostMemory::reserve_addresses(Bytes bytes) {
  void* range =
      ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return std::nullopt;
  ::madvise(range, bytes, MADV_HUGEPAGE);
  return reinterpret_cast<Address>(range);
}

void HostMemory::release_addresses(Address start, Bytes bytes, Bytes mapped) noexcept {
  ::munmap(reinterpret_cast<void*>(start), bytes);
  free_ += mapped;
}

bool HostMemory::map(Address start, Bytes bytes, Bytes /*page*/) {
  if (bytes > free_) return false;
  if (::mprotect(reinterpret_cast<void*>(start), bytes, PROT_READ | PROT_WRITE) != 0) return false;
  free_ -= bytes;
  return true;
}

void HostMemory::unmap(Address start, Bytes bytes) noexcept {
  // The first call gives the memory back. The second only makes a stray access fault.
  ::madvise(reinterpret_cast<void*>(start), bytes, MADV_DONTNEED);
  ::mprotect(reinterpret_cast<void*>(start), bytes, PROT_NONE);
  free_ += bytes;
}

void HostMemory::touch(Address start, Bytes bytes) {
  if (bytes == 0) return;
  const Bytes page = page_bytes();
#pragma omp parallel for schedule(static) if (bytes > 4_MiB)
  for (Address at = round_down(start, page); at < start + bytes; at += page) {
    // One write fault that changes nothing; a read and then a write would take two.
    __atomic_fetch_or(reinterpret_cast<volatile char*>(at), 0, __ATOMIC_RELAXED);
  }
}

}  // namespace oomlab
