#pragma once

#include <array>

#include <lockstep/core/ranks/slab.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/solver/jacobi/kernels.hpp>

namespace lockstep::jacobi {

struct Case {
  std::int64_t unknowns = 0;
  double omega = 1;
  double tolerance = 1e-5;
  std::int64_t max_iterations = 500;
  std::int64_t check_every = 1;
  std::optional<std::int64_t> seed{};  ///< starts from seeded values instead of zero
};

/// A solve. One step is one iteration, and steps beyond the last iteration do nothing. With several ranks all
/// must make the same calls, and x is this rank's share.
class Solve final : public Run {
 public:
  /// Unknowns to each side that two sweeps and a residual read.
  static constexpr int reach = 3;

  Solve(const Case& spec, Strategy& strategy, const Ranks& ranks = Ranks::alone());

  void advance(std::int64_t steps) override;
  std::optional<std::int64_t> stopped_after() override;
  std::int64_t step() override { return progress().iterations; }
  void restart() override;
  std::future<Checkpoint> save() override;
  void restore(const Checkpoint& checkpoint) override;
  Fields state() override;
  /// The iteration count and the residual.
  Fields take_observations() override;

  void restart_from(const std::vector<double>& x);
  /// Only a kernel's argument changes, so an executable can be updated.
  void set_omega(double omega);

  /// These wait.
  Progress progress();
  bool converged() { return progress().residual <= spec_.tolerance; }

 private:
  void write(const std::vector<double>& x, std::int32_t iterations);
  /// x must have been written.
  void go_on_from(const Progress& progress);
  /// The buffer that holds x after so many iterations.
  [[nodiscard]] Range owned_x(std::int32_t iterations) const;
  [[nodiscard]] std::vector<Op> sweeps_and_residual() const;
  [[nodiscard]] Op decide(const Array<double>& maxima) const;
  [[nodiscard]] Plan iteration() const;

  Case spec_;
  Strategy& strategy_;
  const Ranks& ranks_;
  Slab slab_;
  bool fused_;
  std::array<Array<double>, 2> x_;
  KeptStart start_;
  Array<double> maxima_;
  Array<Progress> progress_;
  Plan iteration_;
  std::int64_t queued_ = 0;
};

}  // namespace lockstep::jacobi
