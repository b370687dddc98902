#include <algorithm>

#include <lockstep/api/embedded/race.hpp>
#include <lockstep/capture/guarded_capture.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep::embedded {

// The program's own work between two calls is not timed, but what CUPTI adds to it counts. A call takes as
// long as the slower of the host and the GPU.
void Race::time(cudaStream_t stream, const std::function<std::int64_t()>& run) {
  constexpr std::size_t laps = 4, most_pieces = 24;
  const double overhead = capture::GuardedCapture::overhead_seconds();
  Piece piece;
  LOCKSTEP_CUDA_CHECK(cudaEventRecord(piece.start.get(), stream));
  const Stopwatch watch;
  steps_ += run();
  piece.host_seconds = watch.seconds();
  piece.overhead_seconds =
      overhead - std::exchange(overhead_seconds_, capture::GuardedCapture::overhead_seconds());
  LOCKSTEP_CUDA_CHECK(cudaEventRecord(piece.end.get(), stream));
  pieces_.push_back(std::move(piece));
  if (steps_ < steps_of_a_lap && pieces_.size() < most_pieces) return;

  double seconds = 0;
  for (const Piece& one : std::exchange(pieces_, {})) {
    LOCKSTEP_CUDA_CHECK(cudaEventSynchronize(one.end.get()));
    seconds += std::max(one.host_seconds, one.end.seconds_since(one.start)) + one.overhead_seconds;
  }
  laps_.push_back(seconds / static_cast<double>(std::exchange(steps_, 0)));
  // The first laps build graphs.
  if (laps_.size() == laps) best_.push_back(std::ranges::min(std::exchange(laps_, {})));
}

std::optional<std::string> Race::winner() const {
  constexpr double least_gain = 1.03;
  if (best_.size() < names_.size()) return std::nullopt;
  const auto fastest = std::ranges::min_element(best_);
  return *fastest * least_gain < best_.back() ? names_[fastest - best_.begin()] : names_.back();
}

}  // namespace lockstep::embedded
