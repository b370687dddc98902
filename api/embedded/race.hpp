#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/core/cuda/stream.hpp>

namespace lockstep::embedded {

/// Times strategies in turn on the program's real steps, so that no work is done twice.
class Race {
 public:
  static constexpr std::int64_t steps_of_a_lap = 96;

  /// The last one wins unless another is clearly faster.
  explicit Race(std::vector<std::string> strategies) : names_(std::move(strategies)) {}

  /// The one whose turn it is.
  [[nodiscard]] const std::string& strategy() const { return names_.at(best_.size()); }
  /// `run` queues steps under that one, and returns how many. At the end of a lap this waits for them.
  void time(cudaStream_t stream, const std::function<std::int64_t()>& run);
  /// Once all have had their turn.
  [[nodiscard]] std::optional<std::string> winner() const;
  /// Of a step under the fastest so far.
  [[nodiscard]] double least_seconds() const { return std::ranges::min(best_); }

 private:
  struct Piece {
    cuda::Event start{cuda::Event::Use::timing}, end{cuda::Event::Use::timing};
    double host_seconds = 0, overhead_seconds = 0;
  };

  std::vector<std::string> names_;
  std::vector<double> best_,
      laps_;                   ///< seconds of a step: of each strategy so far, and of each lap of the next
  std::vector<Piece> pieces_;  ///< of this lap
  std::int64_t steps_ = 0;
  double overhead_seconds_ = 0;  ///< after the latest piece
};

}  // namespace lockstep::embedded
