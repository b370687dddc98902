#include <utility>

#include <lockstep/capture/injected/gpu_clock.hpp>

namespace lockstep::record {

CUevent GpuClock::spare_event() {
  if (spare_.empty()) LOCKSTEP_RECORDER_CALL(cuEventCreate, &spare_.emplace_back(), CU_EVENT_DEFAULT);
  CUevent event = spare_.back();
  spare_.pop_back();
  return event;
}

void GpuClock::start(std::size_t kind, CUstream stream) {
  const int weight = samples_.weight_of_next(kind);
  if (weight == 0) return;
  if (CUcontext current = cuda::current_context(); current != context_) {
    forget();
    context_ = current;
  }
  collect();
  const Sample sample{kind, weight, stream, spare_event(), spare_event()};
  since_start_ = {};
  if (recorder_driver().cuEventRecord(sample.start, stream) == CUDA_SUCCESS) open_ = sample;
}

void GpuClock::stop() {
  if (!open_) return;
  Sample& sample = queued_.emplace_back(std::exchange(open_, std::nullopt).value());
  LOCKSTEP_RECORDER_CALL(cuEventRecord, sample.stop, sample.stream);
  const double seconds = since_start_.seconds();
  if (recorder_driver().cuEventQuery(sample.start) == CUDA_SUCCESS) sample.idle_seconds = seconds;
}

void GpuClock::collect() {
  for (float milliseconds = 0; !queued_.empty(); queued_.pop_front()) {
    const Sample& first = queued_.front();
    if (recorder_driver().cuEventElapsedTime(&milliseconds, first.start, first.stop) != CUDA_SUCCESS) return;
    samples_.add(first.kind, first.weight, 1e-3 * milliseconds, first.idle_seconds);
    spare_.insert(spare_.end(), {first.start, first.stop});
  }
}

void GpuClock::forget() {
  context_ = nullptr;
  open_.reset();
  queued_.clear();
  spare_.clear();
}

}  // namespace lockstep::record
