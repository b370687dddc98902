// Times verified cases, one after another, into one `Results`.
#pragma once

#include <set>

#include <lockstep/bench/timing/results.hpp>
#include <lockstep/verify/suite.hpp>

namespace lockstep {

/// The names in a file that has one on each line.
std::set<std::string> row_names_in(const std::string& text);

/// Results with the facts about this machine and build, and no rows. `commit` is that of a user's program, or
/// empty.
Results blank_results(const Registry& registry, const std::string& commit);

/// Which rows to time.
class RowSelection {
 public:
  /// `row_names` has one on each line. Without it, every row of these strategies is selected.
  RowSelection(std::vector<std::string> strategies, const std::optional<std::string>& row_names);

  [[nodiscard]] bool has(const NamedCase& subject, const std::string& strategy, bool cold) const;
  [[nodiscard]] bool has_any(const NamedCase& subject) const;
  /// The selected strategies whose bits were right, each with its check.
  [[nodiscard]] std::vector<std::pair<StrategyKind, Check>> candidates(const VerifiedCase& verified,
                                                                       bool cold) const;

 private:
  std::vector<std::string> strategies_;
  std::optional<std::set<std::string>> rows_;
};

class BenchSuite {
 public:
  /// `seconds` is the time limit for the repetitions of each case.
  BenchSuite(const Registry& registry, RowSelection selection, double seconds, Results results);

  /// Adds a row for each selected strategy whose bits were right.
  void time(const VerifiedCase& verified, bool cold);
  /// Measures the workload's sample graphs, if it has any and a GPU strategy has been timed. They also become
  /// figures with keys like "chain_100_replay_us".
  std::vector<MeasuredGraph> time_sample_graphs(const Workload& workload);

  [[nodiscard]] Results& results() { return results_; }
  /// Of the processors on which something was timed.
  [[nodiscard]] const std::map<Place, Ceilings>& ceilings() const { return ceilings_; }

 private:
  const Ceilings& ceilings_at(Place place);

  const Registry& registry_;
  RowSelection selection_;
  double seconds_;
  std::map<Place, Ceilings> ceilings_;
  Results results_;
};

}  // namespace lockstep
