// Takes the place of cuda/ in a build without CUDA.
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/cuda/scans.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep {
namespace {

constexpr const char* reason = "this build has no CUDA: nvcc was not found, or LOCKSTEP_CUDA is OFF";

}  // namespace

std::vector<Device> visible_devices() { return {}; }
std::optional<std::string> try_select_device(int /*index*/) { return reason; }
Device current_device() { throw EnvironmentError(reason); }
int current_device_index() { return 0; }
bool is_capturing(CUstream_st* /*stream*/) { return false; }
void synchronize(CUstream_st* /*stream*/) {}
int driver_version() { return 0; }
int toolkit_version() { return 0; }

std::byte* device_memory::allocate(std::size_t /*bytes*/) { throw EnvironmentError(reason); }
void device_memory::release(std::byte* /*data*/) {}
void device_memory::fill(std::byte* /*data*/, unsigned char /*value*/, std::size_t /*bytes*/) {}
void device_memory::upload(std::byte* /*data*/, std::span<const std::byte> /*contents*/) {}
void device_memory::download(const std::byte* /*data*/, std::span<std::byte> /*to*/) {}
void device_memory::copy(std::byte* /*to*/, const std::byte* /*from*/, std::size_t /*bytes*/) {}
std::size_t device_memory::free_bytes() { return 0; }
bool device_memory::are_equal(const std::byte* /*a*/, const std::byte* /*b*/, std::size_t /*bytes*/,
                              std::byte* /*scratch*/) {
  throw EnvironmentError(reason);
}
std::optional<std::size_t> device_memory::first_not_finite(const std::byte* /*values*/, std::size_t /*count*/,
                                                           Scalar /*scalar*/) {
  throw EnvironmentError(reason);
}
std::size_t device_memory::worst_deviation(const std::byte* /*expected*/, const std::byte* /*actual*/,
                                           std::size_t /*count*/, Scalar /*scalar*/,
                                           const Tolerance& /*tolerance*/) {
  throw EnvironmentError(reason);
}
std::vector<device_memory::Digest> device_memory::digests_of(const std::byte* /*data*/,
                                                             std::size_t /*bytes*/) {
  throw EnvironmentError(reason);
}
std::shared_ptr<std::byte> device_memory::page_locked(std::shared_ptr<std::byte> memory,
                                                      std::size_t /*bytes*/) {
  return memory;
}
std::optional<std::string> device_memory::why_unusable(const Range& /*range*/) {
  throw EnvironmentError(reason);
}
std::optional<Range> device_memory::allocation_at(std::uintptr_t /*address*/) { return std::nullopt; }
std::span<const std::byte> device_memory::host_allocation_at(std::uintptr_t /*address*/) { return {}; }

void NvtxRange::push(const char* /*name*/) {}
void NvtxRange::pop() {}

}  // namespace lockstep
