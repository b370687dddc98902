#pragma once

#include <lockstep/io/hdf5.hpp>
#include <lockstep/solver/teukolsky/adaptive_stepper.hpp>

namespace lockstep::teukolsky {

/// Writes the datasets of a run file.
class Datasets {
 public:
  Datasets(Hdf5File& file, const Case& spec) : file_(file), spec_(spec) {}

  void create();
  /// `probed` is what `Evolution::take_observations` returns.
  void append_probes(const Fields& probed);
  void drop_probes_after(std::int64_t step);
  void append_snapshot(const Fields& state, double time);
  void set_state(const Fields& state, const Pace& pace);

 private:
  /// Returns the index of the first new entry.
  std::size_t append_times(const char* name, const std::vector<double>& times);

  Hdf5File& file_;
  const Case& spec_;
};

}  // namespace lockstep::teukolsky
