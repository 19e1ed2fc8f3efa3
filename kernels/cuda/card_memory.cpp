#include "kernels/cuda/card_memory.hpp"

#include <algorithm>

#include <cudaTypedefs.h>

#include "kernels/cuda/runtime.hpp"

namespace oomlab {
namespace {

// The runtime finds these in the driver, so that nothing links libcuda.
template <typename Function>
Function driver_function(const char* name) {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found{};
  // The first call came with CUDA 12.5, and CUDA 13 deprecates the second.
#if CUDART_VERSION >= 12050
  constexpr unsigned int cuda_version = 12000;
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &function, cuda_version, cudaEnableDefault, &found);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, &found);
#endif
  check_cuda(status, "look into the driver");
  if (found != cudaDriverEntryPointSuccess) throw DeviceError("the driver lacks {}", name);
  return reinterpret_cast<Function>(function);
}

struct VirtualMemoryCalls {
  PFN_cuMemAddressReserve_v10020 reserve =
      driver_function<decltype(reserve)>("cuMemAddressReserve");
  PFN_cuMemAddressFree_v10020 free = driver_function<decltype(free)>("cuMemAddressFree");
  PFN_cuMemCreate_v10020 create = driver_function<decltype(create)>("cuMemCreate");
  PFN_cuMemRelease_v10020 release = driver_function<decltype(release)>("cuMemRelease");
  PFN_cuMemMap_v10020 map = driver_function<decltype(map)>("cuMemMap");
  PFN_cuMemUnmap_v10020 unmap = driver_function<decltype(unmap)>("cuMemUnmap");
  PFN_cuMemSetAccess_v10020 set_access = driver_function<decltype(set_access)>("cuMemSetAccess");
};

// Only the first call can throw, and reserve_addresses() makes it.
const VirtualMemoryCalls& virtual_memory() {
  static const VirtualMemoryCalls calls;
  return calls;
}

// False if the card is out of memory.
bool driver_grants(CUresult status, std::string_view action) {
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_OUT_OF_MEMORY) {
    throw DeviceError("the driver cannot {}: CUresult {}", action, static_cast<int>(status));
  }
  return status == CUDA_SUCCESS;
}

}  // namespace

std::optional<Address> CudaMemory::reserve(Bytes bytes) {
  select_card(index_);
  void* region = nullptr;
  // cudaMalloc answers a request for nothing with a null pointer.
  const cudaError_t status = cudaMalloc(&region, std::max<Bytes>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    clear_last_cuda_error();
    return std::nullopt;
  }
  check_cuda(status, "allocate");
  return reinterpret_cast<Address>(region);
}

void CudaMemory::release(Address region, Bytes /*bytes*/) noexcept {
  // This fails only after a sticky error, which the next checked call reports.
  if (cudaSetDevice(index_) != cudaSuccess ||
      cudaFree(reinterpret_cast<void*>(region)) != cudaSuccess) {
    clear_last_cuda_error();
  }
}

Bytes CudaMemory::free_bytes() const {
  select_card(index_);
  return free_card_bytes();
}

std::optional<Address> CudaMemory::reserve_addresses(Bytes bytes) {
  select_card(index_);
  CUdeviceptr start = 0;
  if (!driver_grants(virtual_memory().reserve(&start, bytes, 0, 0, 0), "reserve addresses")) {
    return std::nullopt;
  }
  return start;
}

// NOLINTNEXTLINE(bugprone-exception-escape): see virtual_memory().
void CudaMemory::release_addresses(Address start, Bytes bytes, Bytes /*mapped*/) noexcept {
  unmap(start, bytes);
  virtual_memory().free(start, bytes);
}

// Each page is an allocation of its own, since the driver unmaps only whole ones.
bool CudaMemory::map(Address start, Bytes bytes, Bytes page) {
  select_card(index_);
  const VirtualMemoryCalls& driver = virtual_memory();
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = index_;
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUresult status = CUDA_SUCCESS;
  for (Address at = start; status == CUDA_SUCCESS && at < start + bytes; at += page) {
    CUmemGenericAllocationHandle handle = 0;
    status = driver.create(&handle, page, &properties, 0);
    if (status != CUDA_SUCCESS) break;
    status = driver.map(at, page, 0, handle, 0);
    if (status == CUDA_SUCCESS) pages_.emplace(at, page);
    // A mapping keeps its memory alive without the handle.
    if (const CUresult released = driver.release(handle); status == CUDA_SUCCESS) status = released;
  }
  if (status == CUDA_SUCCESS) status = driver.set_access(start, bytes, &access, 1);
  if (status != CUDA_SUCCESS) unmap(start, bytes);
  return driver_grants(status, fmt::format("map pages of {}", format_size(page)));
}

// NOLINTNEXTLINE(bugprone-exception-escape): see virtual_memory().
void CudaMemory::unmap(Address start, Bytes bytes) noexcept {
  // Unlike cudaFree, unmapping does not wait for the kernels that use the memory. As there, a
  // failure is a sticky error, which the next checked call reports.
  if (cudaSetDevice(index_) != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) {
    clear_last_cuda_error();
  }
  auto page = pages_.lower_bound(start);
  for (; page != pages_.end() && page->first < start + bytes; page = pages_.erase(page)) {
    virtual_memory().unmap(page->first, page->second);
  }
}

}  // namespace oomlab
