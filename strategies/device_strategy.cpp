#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>

namespace lockstep {

std::optional<std::string> DeviceStrategy::refusal(const Plan& plan) const {
  return first_refused_call(
      plan, [](const Call::Body& call) { return call.enqueue != nullptr; }, "has no code for a GPU");
}

std::optional<std::string> DeviceStrategy::refusal_as_one_graph(const Plan& plan) const {
  for (const Segment& segment : plan) {
    if (auto reason = cuda::replay_refusal(segment)) return reason;
  }
  return DeviceStrategy::refusal(plan);
}

void DeviceStrategy::queue(const Plan& plan) {
  for (const Segment& segment : plan) submit_plain(segment);
}

std::optional<std::string> SegmentGraphStrategy::refusal(const Plan& plan) const {
  for (const Segment& segment : plan) {
    if (!segment.graphed()) continue;
    if (auto reason = captures_each_time() ? cuda::capture_refusal(segment) : cuda::replay_refusal(segment))
      return reason;
  }
  return DeviceStrategy::refusal(plan);
}

void SegmentGraphStrategy::queue(const Plan& plan) {
  for (const Segment& segment : plan) {
    if (segment.graphed()) {
      submit_graphed(segment);
    } else {
      submit_plain(segment);
    }
  }
}

void DeviceStrategy::submit_plain(const Segment& segment, cuda::Ordering ordering) {
  for (const Op& op : segment.ops()) cuda::launch(op, stream_.get(), counters_, ordering);
}

// Under capture the first wait forks our stream into the caller's graph, and the second joins it again.
void DeviceStrategy::submit_to(CUstream_st* stream, const Plan& plan) {
  LOCKSTEP_CUDA_CHECK(cudaEventRecord(handover_.get(), stream));
  stream_.wait_for(handover_);
  std::exception_ptr failure;
  try {
    submit(plan);
  } catch (...) {
    failure = std::current_exception();  // a capture with a branch that is not joined cannot be ended
  }
  stream_.record(handover_);
  LOCKSTEP_CUDA_CHECK(cudaStreamWaitEvent(stream, handover_.get(), 0));
  if (failure) std::rethrow_exception(failure);
}

void DeviceStrategy::wait() {
  stream_.synchronize();
  ++counters_.host_waits;
}

void DeviceStrategy::read(const Range& from, std::span<std::byte> to) {
  stream_.read(from, to);
  ++counters_.host_waits;
}

void DeviceStrategy::write(std::span<const std::byte> from, const Range& to) {
  stream_.write(from, to);
  ++counters_.host_waits;
}

double DeviceStrategy::time(const std::function<void()>& work) {
  stream_.record(start_);
  work();
  stream_.record(stop_);
  wait();
  return stop_.seconds_since(start_);
}

/// Plain launches on one stream.
const StrategyFactory make_stream = construct<DeviceStrategy>;

}  // namespace lockstep
