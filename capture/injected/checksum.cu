// The recorder's one kernel. It is compiled to a fatbin, and launched through the driver.
#include <cstdint>

namespace {

/// Addresses differ from run to run, in all but their last bits. The test is of the word alone, so that it
/// treats equal data alike in every run. Linux and CUDA place memory in these ranges.
__device__ std::uint64_t without_address(std::uint64_t word) {
  const std::uint64_t top = word >> 40U;
  const bool is_address =
      (top >= 0x55 && top <= 0x65) || (top >= 0x70 && top <= 0x7f) || top == 0xaa || top == 0xff;
  return is_address ? word & 0xffU : word;
}

/// The finalizer of SplitMix64 (Steele, Lea and Flood, 2014).
__device__ std::uint64_t mixed(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58'476d'1ce4'e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d0'49bb'1331'11ebU;
  return bits ^ (bits >> 31U);
}

}  // namespace

/// Adds a hash of each word and its index to `sum`. Blocks have whole warps.
extern "C" __global__ void checksum(const unsigned char* data, std::uint64_t bytes, unsigned long long* sum) {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(data) % 8 == 0;
  const std::uint64_t stride = std::uint64_t{gridDim.x} * blockDim.x;
  std::uint64_t own = 0;
  for (std::uint64_t index = blockIdx.x * blockDim.x + threadIdx.x; 8 * index < bytes; index += stride) {
    std::uint64_t word = 0;
    if (is_aligned && 8 * index + 8 <= bytes) {
      word = reinterpret_cast<const std::uint64_t*>(data)[index];
    } else {
      for (std::uint64_t k = 0; k < 8 && 8 * index + k < bytes; ++k)
        word |= std::uint64_t{data[8 * index + k]} << (8 * k);
    }
    own += mixed(without_address(word) + (index + 1) * 0x9e37'79b9'7f4a'7c15U);
  }
  for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) own += __shfl_down_sync(~0U, own, lanes);
  if (threadIdx.x % warpSize == 0) atomicAdd(sum, own);
}
