// The regression gate. docs/ci.md has the method.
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
inline const std::vector<std::string> waivable_faults{"hash", "recorded-hash", "launches", "missing",
                                                      "incomplete"};

/// Adds a fault of one of the `waivable_faults`, or a note if the options allow that kind.
void add_fault(Change& change, const GateOptions& options, const std::string& kind, const std::string& text);

/// Sets the verdict, the times and the interval of a row that both builds have.
using TimeJudge = std::function<void(const Row& before, const Row& after, Change& change)>;

/// Merges several runs of one build on one GPU. Only separate runs can show how much a time differs from one
/// process to the next.
Results pool(const std::vector<Results>& runs);

/// Returns a change for each row of either side. Throws `InputError` if the results are from different GPUs
/// and `options` does not allow that. Times are judged by the two rows' own intervals, unless there is a
/// `judge`.
std::vector<Change> compare(const Results& before, const Results& after, const GateOptions& options,
                            const TimeJudge& judge = {});

}  // namespace lockstep
