#pragma once

#include <lockstep/io/hdf5.hpp>
#include <lockstep/solver/teukolsky/stepping/adaptive_stepper.hpp>

namespace lockstep::teukolsky {

/// Writes the datasets of a run file. Only rank 0 has the file, and the others pass it their shares of
/// states.
class Datasets {
 public:
  Datasets(Hdf5File* file, const Problem& problem) : file_(file), problem_(problem), spec_(problem.spec()) {}

  void create();
  /// `probed` is what `Evolution::take_observations` returns.
  void append_probes(const Fields& probed);
  void drop_probes_after(std::int64_t step);
  void append_snapshot(const Fields& state, double time);
  void set_state(const Fields& state, const Pace& pace);

 private:
  /// Returns the index of the first new entry.
  std::size_t append_times(const char* name, const std::vector<double>& times);

  /// Into a dataset whose last three axes are those of /state; `leading` indexes the others.
  void write_state(const char* name, const Hdf5File::Extent& leading, const Fields& state);

  Hdf5File* file_;
  const Problem& problem_;
  const Case& spec_;
};

}  // namespace lockstep::teukolsky
