#include <lockstep/capture/forks.hpp>

namespace lockstep::capture {

void Forks::join(cudaStream_t stream) const {
  for (cudaStream_t other : streams) {
    LOCKSTEP_CUDA_CHECK(cudaEventRecord(handover_.get(), other));
    LOCKSTEP_CUDA_CHECK(cudaStreamWaitEvent(stream, handover_.get()));
  }
}

void Forks::fork(cudaStream_t stream) const {
  for (cudaEvent_t event : events) LOCKSTEP_CUDA_CHECK(cudaEventRecord(event, stream));
  if (!streams.empty()) LOCKSTEP_CUDA_CHECK(cudaEventRecord(handover_.get(), stream));
  for (cudaStream_t other : streams) LOCKSTEP_CUDA_CHECK(cudaStreamWaitEvent(other, handover_.get()));
}

}  // namespace lockstep::capture
