// The recorder's one kernel. It is compiled to a fatbin, and launched through the driver.
#include <lockstep/capture/injected/checksum.hpp>

/// Blocks have whole warps.
extern "C" __global__ void checksum(lockstep::record::ChecksumTask task, unsigned long long* sums) {
  std::uint64_t own[3]{};
  task.add_to(own, blockIdx.x * blockDim.x + threadIdx.x, std::uint64_t{gridDim.x} * blockDim.x);
  for (int k = 0; k < 3; ++k) {
    for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) own[k] += __shfl_down_sync(~0U, own[k], lanes);
    if (threadIdx.x % warpSize == 0) atomicAdd(sums + k, own[k]);
  }
}
