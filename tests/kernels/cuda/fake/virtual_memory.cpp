// The driver's virtual memory calls, as the runtime hands them out.

#include <cuda.h>
#include <sys/mman.h>

#include "tests/kernels/cuda/fake/card.hpp"

using namespace oomlab;
using namespace oomlab::fake_cuda;

namespace {

struct FakePage {
  Bytes bytes = 0;
};

CUresult misuse(const std::string& what) {
  card().breach(what);
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult reserve_range(CUdeviceptr* start, size_t bytes, size_t /*alignment*/, CUdeviceptr /*hint*/,
                       unsigned long long /*flags*/) {
  if (bytes % 2_MiB != 0) return misuse("a range of addresses is not whole granules");
  void* range =
      ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  card().count_handle(1);
  *start = reinterpret_cast<CUdeviceptr>(range);
  return CUDA_SUCCESS;
}

CUresult free_range(CUdeviceptr start, size_t bytes) {
  if (card().allocations.lower_bound(start) != card().allocations.lower_bound(start + bytes)) {
    return misuse("addresses are freed while pages are mapped");
  }
  ::munmap(reinterpret_cast<void*>(start), bytes);
  card().count_handle(-1);
  return CUDA_SUCCESS;
}

CUresult create_page(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long /*flags*/) {
  if (properties->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || bytes % 2_MiB != 0) {
    return misuse("a page is not whole granules of the card's own memory");
  }
  if (bytes > card().free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = make_handle<CUmemGenericAllocationHandle>(FakePage{bytes});
  return CUDA_SUCCESS;
}

CUresult release_page(CUmemGenericAllocationHandle handle) {
  destroy_handle<FakePage>(handle);
  return CUDA_SUCCESS;
}

CUresult map_page(CUdeviceptr start, size_t bytes, size_t /*offset*/,
                  CUmemGenericAllocationHandle handle, unsigned long long /*flags*/) {
  if (bytes != object_of<FakePage>(handle).bytes ||
      !card().allocations.emplace(start, bytes).second) {
    return misuse("a page is mapped in part, or over another");
  }
  card().pages.insert(start);
  return CUDA_SUCCESS;
}

CUresult unmap_page(CUdeviceptr start, size_t bytes) {
  const auto page = card().allocations.extract(start);
  if (!page || page.mapped() != bytes) return misuse("what is unmapped is not a whole page");
  card().pages.erase(start);
  ::mprotect(reinterpret_cast<void*>(start), bytes, PROT_NONE);
  return CUDA_SUCCESS;
}

CUresult open_pages(CUdeviceptr start, size_t bytes, const CUmemAccessDesc* access,
                    size_t /*count*/) {
  if (access->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE) return misuse("pages are not writable");
  ::mprotect(reinterpret_cast<void*>(start), bytes, PROT_READ | PROT_WRITE);
  return CUDA_SUCCESS;
}

}  // namespace

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* result) {
#else
cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long /*flags*/,
                                    cudaDriverEntryPointQueryResult* result) {
#endif
  static const std::map<std::string_view, void*> functions{
      {"cuMemAddressReserve", reinterpret_cast<void*>(reserve_range)},
      {"cuMemAddressFree", reinterpret_cast<void*>(free_range)},
      {"cuMemCreate", reinterpret_cast<void*>(create_page)},
      {"cuMemRelease", reinterpret_cast<void*>(release_page)},
      {"cuMemMap", reinterpret_cast<void*>(map_page)},
      {"cuMemUnmap", reinterpret_cast<void*>(unmap_page)},
      {"cuMemSetAccess", reinterpret_cast<void*>(open_pages)}};
  const auto found = functions.find(name);
  *function = found != functions.end() ? found->second : nullptr;
  *result = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}
