#pragma once

#include <lockstep/core/workload.hpp>

namespace lockstep {

/// A run whose every step is the same plan, which updates one array in place.
class Replay final : public Run {
 public:
  /// `start` has the name and the rows of the state, and its values at step 0. The values are stored row
  /// by row in `values`.
  Replay(Strategy& strategy, Plan plan, Array<double> values, Field start);

  void advance(std::int64_t steps) override;
  std::int64_t step() override { return step_; }
  Fields state() override;
  void restart() override { load(start_, 0); }
  std::future<Checkpoint> save() override { return ready({step_, state()}); }
  void restore(const Checkpoint& checkpoint) override { load(checkpoint.state.at(0), checkpoint.step); }

 private:
  void load(const Field& field, std::int64_t step);
  [[nodiscard]] Range row(std::size_t index) const {
    return values_.range(index * start_.row_values, start_.row_values);
  }

  Strategy& strategy_;
  Plan plan_;
  Array<double> values_;
  Field start_;
  std::int64_t step_ = 0;
};

/// A field with the given rows, of seeded values.
Field seeded_field(const std::string& name, const std::vector<std::string>& labels, std::size_t row_values,
                   std::uint64_t seed);

}  // namespace lockstep
