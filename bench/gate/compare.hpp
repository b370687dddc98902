// The regression gate. docs/gating.md has the method.
#pragma once

#include <set>

#include <lockstep/bench/timing/results.hpp>

namespace lockstep {

struct GateOptions {
  double threshold = 0.05;
  std::set<std::string> allowed{};  ///< of `waivable_faults`
  bool across_gpus = false;         ///< compare ratios to `stream`
};

/// "recorded-hash" waives only a new hash that the hash file of the later run held.
inline const std::vector<std::string> waivable_faults{"hash", "recorded-hash", "launches", "missing"};

struct Change {
  std::string name;  ///< of the row
  std::string group;
  std::string strategy;
  std::string verdict;  ///< faster, slower, same, inconclusive, new or missing
  /// Seconds, or ratios to `stream` when GPUs differ; 0 on a side that has no row.
  double before = 0, after = 0;
  /// The 95% interval of `after / before`. `high` is 0 where there is none.
  double low = 0, high = 0;
  std::vector<std::string> faults{};  ///< why the gate fails
  std::vector<std::string> notes{};
};

/// Merges several runs of one build on one GPU. Only separate runs can show how much a time differs from one
/// process to the next.
Results pool(const std::vector<Results>& runs);

/// Returns a change for each row of either side. Throws `InputError` if the results are from different GPUs
/// and `options` does not allow that.
/// Times are judged by the two rows' own intervals, unless there is a `judge`.
std::vector<Change> compare(const Results& before, const Results& after, const GateOptions& options,
                            const TimeJudge& judge = {});

}  // namespace lockstep
