// The statistics of the gate: a test that may be looked at after every measurement. docs/design.md has the
// method.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <lockstep/verify/verdict.hpp>

namespace lockstep {

/// Half the width of an interval round the mean of `values` that holds the true mean at every length of the
/// sequence at once, except with probability `risk`. It is the confidence sequence for normal values of
/// unknown variance from a Gaussian mixture (Wang and Ramdas, arXiv:2310.03722). Infinite for too few values.
double confidence_half_width(const std::vector<double>& values, double risk);

struct DecisionRule {
  double threshold = 0.05;
  /// That any row of the whole run is wrongly called slower or faster.
  double false_alarm_rate = 0.01;
  /// After this, the rows that are still open stay inconclusive. Six pairs of processes, and eight blocks,
  /// are taken regardless.
  double seconds = 240;
};

/// What is known of ln(head's time / base's time) for one row.
struct RowEvidence {
  /// One value for each pair of processes: the mean of its blocks. Blocks of one pair share whatever is
  /// constant within a process, so only pairs are independent.
  std::vector<double> pairs{};
  std::vector<double> blocks{};
  int retaken = 0;                          ///< blocks that were dropped because the GPU was throttling
  Verdict verdict = Verdict::inconclusive;  ///< or same, slower or faster

  [[nodiscard]] double mean() const;
};

/// Whether a block takes another pair of turns, given ln(head / base) of those that it has taken in
/// `turns_seconds`. It ends with an odd number.
bool wants_more_turns(const std::vector<double>& ratios, double turns_seconds, double setup_seconds,
                      double threshold);

/// Where measurements come from.
class BlockSource {
 public:
  virtual ~BlockSource() = default;

  /// Replaces both processes with new ones.
  virtual void next_pair() = 0;
  /// Gives the row new allocations in both processes, and returns the median ln(head / base) of some paired
  /// turns. Nothing if the GPU throttled meanwhile.
  virtual std::optional<double> measure_block(std::size_t row) = 0;
  /// Since the gate started.
  [[nodiscard]] virtual double seconds() const = 0;
};

/// Measures each row that is still open once in each pair of processes, until all are decided or the time is
/// up. `progress` hears how many are open after each pair.
std::vector<RowEvidence> decide_rows(std::size_t rows, const DecisionRule& rule, BlockSource& source,
                                     const std::function<void(int pairs, std::size_t open)>& progress);

}  // namespace lockstep
