// The ranks that mpirun or srun started.
#pragma once

#include <optional>

#include <lockstep/core/ranks/ranks.hpp>

namespace lockstep {

/// How many processes the launcher says that it started; 1 without a launcher. It does not start MPI.
int launched_ranks();
/// Which of them this process is, if there are several. The tasks of Slurm alone count too.
std::optional<int> launched_rank();

class World : public Ranks {
 public:
  /// Starts MPI, which ends with the object. Throws `EnvironmentError` if the build has none, or if the
  /// launcher belongs to another MPI.
  static std::unique_ptr<World> join();

  /// Returns when a message from rank `from` has come. A long wait sleeps, where `receive` would spin.
  virtual void await(int from) const = 0;
  /// A barrier that can be reached whatever else is in progress. False if some rank does not arrive in time;
  /// then only `abort` may follow.
  [[nodiscard]] virtual bool all_arrive_within(double seconds) const = 0;
  /// Ends every rank. The launcher exits with `status`.
  [[noreturn]] virtual void abort(int status) const = 0;

 protected:
  using Ranks::Ranks;
};

}  // namespace lockstep
