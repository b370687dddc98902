#include <lockstep/tests/support/debug_info.hpp>

#if LOCKSTEP_CUDA
#include <cuda_runtime_api.h>
#endif

namespace lockstep::test {

int debug_info::take_stack(CallStack& stack) {
  stack = CallStack::here();
  return __LINE__ - 1;
}

#if LOCKSTEP_CUDA
int debug_info::wait_for(CUstream_st* stream) {
  cudaStreamSynchronize(stream);
  return __LINE__ - 1;
}
#endif

}  // namespace lockstep::test
