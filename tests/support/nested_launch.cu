// It is built as relocatable device code.
#include <lockstep/tests/support/foreign_kernels.hpp>

namespace lockstep::test::foreign {

__global__ void child(float* x) { x[threadIdx.x] += 1; }
__global__ void parent(float* x) { child<<<1, size, 0, cudaStreamTailLaunch>>>(x); }

void launch_from_the_device(cudaStream_t stream, float* x) { parent<<<1, 1, 0, stream>>>(x); }

}  // namespace lockstep::test::foreign
