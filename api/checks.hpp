// `verify` and `bench` as functions that return records. It compiles as C++17. See docs/embedded.md.
#pragma once

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep {

/// One line of the table of `verify`.
struct CheckRecord {
  enum class Status { passed, failed, skipped };

  std::string name;  ///< of a strategy, or of an audit such as "captures"
  bool is_strategy = false;
  Status status = Status::skipped;
  std::string verdict{};  ///< a word or two: "identical", "VARIES"
  std::string detail{};
  std::string state_hash{};  ///< empty where no state was computed
};

/// One line of the table of `bench`.
struct BenchRecord {
  std::string strategy;
  double us_per_step = 0;     ///< the median
  double relative_error = 0;  ///< the standard error of that, as a share of it
  double host_us_per_step = 0;
  double launches_per_step = 0;
  std::int64_t steps = 0;  ///< in each repetition
};

struct CheckReport {
  std::vector<CheckRecord> checks;
  std::vector<BenchRecord> rows{};  ///< of `bench`, the fastest first
  std::string text{};               ///< what the command prints
  std::string failure{};            ///< a line for each cause; empty if it has passed

  [[nodiscard]] bool passed() const { return failure.empty(); }
};

/// Each runs the command of its name, with these further arguments: {"--strategies", "graph-step"}. It leaves
/// the state as it found it. Bad input throws `InputError`, and a missing GPU `EnvironmentError`.
CheckReport verify(const Adopted& program, const std::vector<std::string>& arguments = {});
CheckReport verify(const Definition& definition, const std::vector<std::string>& arguments = {});
CheckReport bench(const Adopted& program, const std::vector<std::string>& arguments = {});
CheckReport bench(const Definition& definition, const std::vector<std::string>& arguments = {});

/// Why the current GPU cannot be used, if it cannot.
std::optional<std::string> why_no_gpu();

/// A strategy that has been verified, for a benchmark library to time.
struct TimedStrategy {
  std::string name;     ///< "CASE/STRATEGY"
  std::string failure;  ///< if there is one, it must not be timed
  /// Each call of it runs some steps from the initial state, and returns their number and their seconds.
  using Sampler = std::function<std::pair<std::int64_t, double>()>;
  /// The state is put back when the sampler is destroyed.
  std::function<Sampler()> start{};
};

/// Verifies first.
std::vector<TimedStrategy> timed_strategies(const Adopted& program);
std::vector<TimedStrategy> timed_strategies(const Definition& definition);

}  // namespace lockstep
