#include <fmt/format.h>

#include <lockstep/core/cuda/check.hpp>
#include <lockstep/core/cuda/compat.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>

// These functions use the calling thread's own stream, because the legacy default stream would break a
// capture on another thread.
namespace lockstep::device_memory {
namespace {

/// It spares the driver most plain numbers.
bool may_be_an_address(std::uintptr_t word) { return word >> 32U != 0 && word >> 56U == 0; }

}  // namespace

std::byte* allocate(std::size_t bytes) {
  void* data = nullptr;
  const cudaError_t status = cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cuda::discard(status);
    throw EnvironmentError(
        fmt::format("out of device memory: {} bytes were requested and {} are free; use a smaller case, or "
                    "free memory on the GPU",
                    bytes, free_bytes()));
  }
  if (status != cudaSuccess) cuda::fail(status, "cudaMalloc", __FILE__, __LINE__);
  return static_cast<std::byte*>(data);
}

// cudaFree waits for the work that is queued, so a plan may be dropped as soon as it is submitted.
void release(std::byte* data) { cuda::discard(cudaFree(data)); }

void fill(std::byte* data, unsigned char value, std::size_t bytes) {
  LOCKSTEP_CUDA_CHECK(cudaMemsetAsync(data, value, bytes, cudaStreamPerThread));
  LOCKSTEP_CUDA_CHECK(cudaStreamSynchronize(cudaStreamPerThread));
}

void copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  LOCKSTEP_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread));
  LOCKSTEP_CUDA_CHECK(cudaStreamSynchronize(cudaStreamPerThread));
}

void upload(std::byte* data, std::span<const std::byte> contents) {
  copy(data, contents.data(), contents.size());
}

void download(const std::byte* data, std::span<std::byte> to) { copy(to.data(), data, to.size()); }

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  LOCKSTEP_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return free;
}

std::shared_ptr<std::byte> page_locked(std::shared_ptr<std::byte> memory, std::size_t bytes) {
  const cudaError_t status = cudaHostRegister(memory.get(), bytes, cudaHostRegisterDefault);
  cuda::discard(status);
  if (status != cudaSuccess) return memory;
  return {memory.get(), [memory](std::byte* data) { cuda::discard(cudaHostUnregister(data)); }};
}

std::optional<std::string> why_unusable(const Range& range) {
  if (range.data() == nullptr) return "is a null pointer; allocate it before it is borrowed";
  cudaPointerAttributes attributes{};
  LOCKSTEP_CUDA_CHECK(cudaPointerGetAttributes(&attributes, range.data()));
  if (attributes.type == cudaMemoryTypeUnregistered)
    return "is not memory that CUDA has allocated; pass the device pointer, and do not free it before the "
           "run";
  if (attributes.type == cudaMemoryTypeDevice && attributes.device != current_device_index())
    return fmt::format("is on device {0}; pass --device {0}, or allocate it in .setup", attributes.device);
  if (driver_version() < 12040 || !LOCKSTEP_READS_CAPTURES) return std::nullopt;
  const auto address = reinterpret_cast<CUdeviceptr>(range.data());
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
  const cuda::Driver& api = cuda::driver();
  if (api.cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address) != CUDA_SUCCESS ||
      api.cuPointerGetAttribute(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address) != CUDA_SUCCESS ||
      range.bytes <= start + bytes - address)
    return std::nullopt;
  return fmt::format(
      "has {} bytes, but its allocation ends after {}; give its size in elements, not in bytes",
      with_commas(static_cast<std::int64_t>(range.bytes)),
      with_commas(static_cast<std::int64_t>(start + bytes - address)));
}

std::optional<Range> allocation_at(std::uintptr_t address) {
  if (!may_be_an_address(address)) return std::nullopt;
  CUdeviceptr start = 0;
  std::size_t bytes = 0;
  CUmemorytype type{};
  const cuda::Driver& api = cuda::driver();
  if (api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) != CUDA_SUCCESS ||
      type != CU_MEMORYTYPE_DEVICE || api.cuMemGetAddressRange(&start, &bytes, address) != CUDA_SUCCESS)
    return std::nullopt;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers
  return Array<std::byte>::borrowed(Place::device, reinterpret_cast<std::byte*>(start), bytes).range();
}

std::span<const std::byte> host_allocation_at(std::uintptr_t address) {
  const auto has = [&](CUpointer_attribute attribute, auto& value) {
    return cuda::driver().cuPointerGetAttribute(&value, attribute, address) == CUDA_SUCCESS;
  };
  CUmemorytype type{};
  unsigned is_managed = 0;
  CUdeviceptr start = 0;
  const std::byte* on_host = nullptr;
  std::size_t bytes = 0;
  if (!may_be_an_address(address) || !has(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, type) ||
      !has(CU_POINTER_ATTRIBUTE_IS_MANAGED, is_managed) || (type != CU_MEMORYTYPE_HOST && is_managed == 0) ||
      !has(CU_POINTER_ATTRIBUTE_HOST_POINTER, on_host) ||
      !has(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start) || !has(CU_POINTER_ATTRIBUTE_RANGE_SIZE, bytes) ||
      address - start >= bytes)
    return {};
  return {on_host - (address - start), bytes};
}

}  // namespace lockstep::device_memory
