// The recorder's one kernel. It is compiled to a fatbin, and launched through the driver.
#include <lockstep/capture/injected/checksum.hpp>

namespace lockstep::record {
namespace {

/// Null unless one of them has `word`.
__device__ const AddressRange* range_of(std::uint64_t word, const AddressRange* ranges, std::uint64_t count) {
  while (count > 0) {
    const AddressRange* middle = ranges + count / 2;
    if (word >= middle->first && word < middle->end) return middle;
    if (word >= middle->end) ranges = middle + 1;
    count = word >= middle->end ? count - count / 2 - 1 : count / 2;
  }
  return nullptr;
}

/// The finalizer of SplitMix64 (Steele, Lea and Flood, 2014).
__device__ std::uint64_t mixed(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58'476d'1ce4'e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d0'49bb'1331'11ebU;
  return bits ^ (bits >> 31U);
}

__device__ std::uint64_t word_at(const unsigned char* data, std::uint64_t bytes, std::uint64_t index) {
  if (reinterpret_cast<std::uintptr_t>(data) % 8 == 0 && 8 * index + 8 <= bytes)
    return reinterpret_cast<const std::uint64_t*>(data)[index];
  std::uint64_t word = 0;
  for (std::uint64_t k = 0; k < 8 && 8 * index + k < bytes; ++k)
    word |= std::uint64_t{data[8 * index + k]} << (8 * k);
  return word;
}

}  // namespace

/// Adds a hash of each word and its index to the sums. Blocks have whole warps.
extern "C" __global__ void checksum(ChecksumArguments given) {
  constexpr std::uint64_t pointer = std::uint64_t{1} << 47U;  // a mark that no address has
  const auto* ranges = reinterpret_cast<const AddressRange*>(given.ranges);
  const std::uint64_t stride = std::uint64_t{gridDim.x} * blockDim.x;
  std::uint64_t own[3]{};
  for (std::uint64_t index = blockIdx.x * blockDim.x + threadIdx.x; 8 * index < given.bytes;
       index += stride) {
    const std::uint64_t word =
        word_at(reinterpret_cast<const unsigned char*>(given.data), given.bytes, index);
    std::uint64_t forms[3]{word, word, word};
    // The ranges of x86-64 and ARM, in which programs, their heaps and their mappings lie.
    if (const std::uint64_t top = word / lowest_random_address;
        (top >= 0x55 && top <= 0x65) || (top >= 0x70 && top <= 0x7f) || top == 0xaa || top == 0xff)
      forms[2] = pointer;
    if (word >= lowest_random_address && word < 2 * pointer) {
      if (const AddressRange* allocation = range_of(word, ranges, given.allocations)) {
        forms[1] = pointer + 1 + (word - allocation->first);
      } else if (range_of(word, ranges + given.allocations, given.mappings) != nullptr) {
        forms[1] = pointer;
      }
    }
    for (int k = 0; k < 3; ++k) own[k] += mixed(forms[k] + (index + 1) * 0x9e37'79b9'7f4a'7c15U);
  }
  for (int k = 0; k < 3; ++k) {
    for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) own[k] += __shfl_down_sync(~0U, own[k], lanes);
    if (threadIdx.x % warpSize == 0) atomicAdd(reinterpret_cast<unsigned long long*>(given.sums) + k, own[k]);
  }
}

}  // namespace lockstep::record
