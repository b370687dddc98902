// Finds a program's step in its launches, while they are being made.
#pragma once

#include <map>
#include <span>

#include <lockstep/capture/record/recorded_run.hpp>

namespace lockstep::record {

/// A step starts with every so-manyth launch of one *launcher*: a kernel or a graph, by its number. Steps are
/// thus counted rightly where some launch more than others. Its memory is bounded.
class StepFinder {
 public:
  struct Marker {
    std::uint32_t launcher = 0;
    std::int64_t every = 1;
  };

  /// With a `period`, it looks only for a step of so many launches.
  explicit StepFinder(std::int64_t period = 0) : period_(period) {}

  /// From now on each launch of this one starts a step, and it looks for no other.
  void mark(std::uint32_t launcher);
  /// `shape` stands for the grid and the block. True if the launches so far give another marker than before.
  bool add(std::uint32_t launcher, std::uint32_t shape);

  [[nodiscard]] const std::optional<Marker>& marker() const { return marker_; }
  /// Whether the present marker has been found anew since it was chosen, so many times.
  [[nodiscard]] int confirmations() const { return confirmations_; }
  /// Before `add`.
  [[nodiscard]] bool starts_step(std::uint32_t launcher) const {
    return marker_ && marker_->launcher == launcher && phase_ == 0;
  }
  /// By the marker.
  [[nodiscard]] std::int64_t steps_begun() const;
  /// Of the recent launches: each matches better than the shorter ones.
  [[nodiscard]] std::vector<Period> periods() const;

 private:
  struct Loop {
    std::size_t start, period;  ///< in the history
    std::size_t length;         ///< of the launches that were searched
  };

  bool search();
  [[nodiscard]] std::optional<Loop> find_loop(std::size_t length, double least_match) const;
  void choose_marker(const Loop& loop);

  std::int64_t period_;
  bool is_marked_ = false;
  std::vector<std::uint32_t> launchers_, shaped_;  ///< the recent launches, without and with their shapes
  std::vector<std::int64_t> counts_;               ///< by launcher
  std::int64_t launches_ = 0, last_search_ = 0;
  std::map<std::uint64_t, std::int64_t> weights_;  ///< the launches that each loop has made, by its signature
  std::uint64_t signature_ = 0;
  std::optional<Marker> marker_;
  std::int64_t phase_ = 0;
  int confirmations_ = 0;
};

}  // namespace lockstep::record
