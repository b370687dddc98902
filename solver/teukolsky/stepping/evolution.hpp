#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/solver/teukolsky/stepping/adaptive_stepper.hpp>

namespace lockstep::teukolsky {

/// A run of a problem from its initial data. With several ranks all must make the same calls, and a state is
/// this rank's share.
class Evolution final : public Run {
 public:
  /// Throws `NotSupported` if there is no plan for the strategy's target.
  Evolution(std::shared_ptr<const Problem> problem, Strategy& strategy, TileSize fixed = {});

  void advance(std::int64_t steps) override;
  std::optional<std::int64_t> stopped_after() override;
  void restart() override;
  Fields state() override;
  /// u and Pi at the probes, the times of those samples, and in an adaptive run the attempts.
  Fields take_observations() override;

  std::int64_t step() override { return step_; }
  std::optional<double> fraction_done() override;
  std::future<Checkpoint> save() override;
  void restore(const Checkpoint& checkpoint) override;

  /// The same from the parts of a checkpoint. Only an adaptive run needs its `pace`.
  void restore(const Fields& state, std::int64_t step, const Pace& pace = {});
  [[nodiscard]] Pace pace() const;

  /// Why there is no plan for `target`, if there is none.
  static std::optional<std::string> refusal(const Problem& problem, const Target& target);

 private:
  /// Waits, and returns the state as the kernels hold it.
  std::vector<double> packed_state() { return strategy_.read<double>(sides_.at(side_).x.range()); }
  /// `state` must have been written.
  void go_on_from(const std::vector<double>& state, std::int64_t step, const Pace& pace);
  void advance_adaptively(std::int64_t steps);
  void queue(std::int64_t passes, int steps_each);

  std::shared_ptr<const Problem> problem_;
  Strategy& strategy_;
  Probes probes_;
  Sides sides_;
  std::unique_ptr<Stepper> stepper_;  ///< one of these two is null
  std::unique_ptr<AdaptiveStepper> adaptive_;
  std::vector<double> sample_times_;  ///< not yet taken
  int side_ = 0;                      ///< that holds the newest state
  std::int64_t step_ = 0;
};

}  // namespace lockstep::teukolsky
