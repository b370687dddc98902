#pragma once

#include <lockstep/core/field.hpp>
#include <lockstep/io/hdf5.hpp>

namespace lockstep {

/// What a run file keeps of the state after a user's first few steps. No case key says that a user has edited
/// a kernel, but this does.
class EarlyState {
 public:
  EarlyState(std::int64_t step, const Fields& state);
  /// Nothing if the file has none.
  static std::optional<EarlyState> read(const Hdf5File& file);
  void write(Hdf5File& file) const;

  [[nodiscard]] std::int64_t step() const { return step_; }
  /// Release 0.1.0 has kept only the hash, which means nothing under a tolerance.
  [[nodiscard]] bool has_sums() const { return !sums_.empty(); }
  /// By the hash. Under a tolerance, by sums of stretches of values, each within the sum of their tolerances.
  [[nodiscard]] bool agrees_with(const Fields& state) const;

 private:
  EarlyState() = default;

  std::int64_t step_ = 0;
  std::string hash_;
  std::vector<double> sums_;
};

}  // namespace lockstep
