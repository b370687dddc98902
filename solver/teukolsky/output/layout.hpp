#pragma once

#include <lockstep/io/run_layout.hpp>
#include <lockstep/solver/teukolsky/output/sampling.hpp>
#include <lockstep/solver/teukolsky/output/storage.hpp>

namespace lockstep::teukolsky {

/// Where a run starts and ends.
struct Course {
  std::string initial_state_hash;
  std::int64_t steps = 0;         ///< it may be an estimate, since it only sizes the chunks
  std::optional<double> t_end{};  ///< of an adaptive run
};

/// The datasets of a run file of either form: the grid, a complex state, the probes and the snapshots.
std::shared_ptr<RunLayout> make_layout(Sampling sampling, Storage storage, Course course);

}  // namespace lockstep::teukolsky
