#include <lockstep/core/cuda/stream.hpp>

namespace lockstep::cuda {

Event::Event(Use use) {
  cudaEvent_t event = nullptr;
  LOCKSTEP_CUDA_CHECK(
      cudaEventCreateWithFlags(&event, use == Use::timing ? cudaEventDefault : cudaEventDisableTiming));
  event_.reset(event);
}

double Event::seconds_since(const Event& start) const {
  float milliseconds = 0;
  LOCKSTEP_CUDA_CHECK(cudaEventElapsedTime(&milliseconds, start.get(), get()));
  return milliseconds * 1e-3;
}

std::shared_ptr<CUstream_st> new_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  LOCKSTEP_CUDA_CHECK(cudaStreamCreateWithFlags(&stream, flags));
  return Owned<cudaStream_t, cudaStreamDestroy>(stream);
}

Stream::Stream() : stream_(new_stream(cudaStreamNonBlocking)) {}

void Stream::record(const Event& event) const { LOCKSTEP_CUDA_CHECK(cudaEventRecord(event.get(), get())); }

void Stream::wait_for(const Event& event) const {
  LOCKSTEP_CUDA_CHECK(cudaStreamWaitEvent(get(), event.get(), 0));
}

void Stream::synchronize() const { LOCKSTEP_CUDA_CHECK(cudaStreamSynchronize(get())); }

void Stream::read(const Range& from, std::span<std::byte> to) const {
  require_same_size(from, to.size());
  LOCKSTEP_CUDA_CHECK(cudaMemcpyAsync(to.data(), from.data(), from.bytes, cudaMemcpyDefault, get()));
  synchronize();
}

void Stream::write(std::span<const std::byte> from, const Range& to) const {
  require_same_size(to, from.size());
  LOCKSTEP_CUDA_CHECK(cudaMemcpyAsync(to.data(), from.data(), to.bytes, cudaMemcpyDefault, get()));
  synchronize();
}

}  // namespace lockstep::cuda
