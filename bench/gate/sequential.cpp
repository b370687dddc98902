#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <lockstep/bench/gate/sequential.hpp>
#include <lockstep/bench/timing/statistics.hpp>

namespace lockstep {
namespace {

/// A few pairs can agree by chance, since a time often has only two or three levels. The normal model does
/// not know that, so no verdict rests on fewer pairs than these, or on less scatter than this.
constexpr std::size_t fewest_pairs_to_pass = 4;
constexpr std::size_t fewest_pairs_to_alarm = 6;
constexpr double least_deviation = 0.002;
/// For the same reason, since a slowdown may show at only some addresses.
constexpr std::size_t fewest_blocks_to_pass = 8;
/// A row that is not slower gets this many pairs to show that it is faster, or more if it seems far faster.
constexpr std::size_t most_pairs_for_faster = 12;

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double squares_about_mean(const std::vector<double>& values) {
  const double mean = mean_of(values);
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                               [&](double x) { return (x - mean) * (x - mean); });
}

/// Updates the verdict, and returns whether the row needs no more pairs.
bool judge(RowEvidence& row, double threshold, double risk) {
  if (row.pairs.size() < fewest_pairs_to_pass) return false;
  const double mean = row.mean();
  const auto bounds = [&](bool has_enough, double chance) {
    const double margin = has_enough ? confidence_half_width(row.pairs, chance) : HUGE_VAL;
    return LogRatio{mean - margin, mean + margin};
  };
  row.verdict = judge_ratio(bounds(row.pairs.size() >= fewest_pairs_to_alarm, risk),
                            bounds(row.blocks.size() >= fewest_blocks_to_pass, 0.05), threshold);
  if (row.verdict != Verdict::same) return row.verdict != Verdict::inconclusive;
  return mean >= (row.pairs.size() < most_pairs_for_faster ? -1 : -2) * std::log1p(threshold);
}

/// A pair's mean that scatters by no more than this passes after the fewest pairs.
double wanted_deviation(double limit) { return std::max(limit / 5, least_deviation); }

/// It depends only on earlier pairs, so it cannot bias this one.
int blocks_wanted(const RowEvidence& row, double limit) {
  if (row.blocks.size() < 2) return 4;
  const double variance = squares_about_mean(row.blocks) / static_cast<double>(row.blocks.size() - 1);
  return static_cast<int>(std::clamp(std::ceil(variance / std::pow(wanted_deviation(limit), 2)), 1.0, 64.0));
}

/// Takes the blocks that the row needs to pass, whatever the time. Then it goes on for `least_seconds`, or to
/// `wanted` blocks, but never beyond `most_seconds`.
void visit(BlockSource& source, std::size_t index, int wanted, double least_seconds, double most_seconds,
           RowEvidence& row) {
  const std::size_t needed =
      row.blocks.size() < fewest_blocks_to_pass ? fewest_blocks_to_pass / fewest_pairs_to_pass : 1;
  std::vector<double> blocks;
  const double start = source.seconds();
  const auto has_time = [&] {
    return source.seconds() - start <
           (std::ssize(blocks) < wanted ? most_seconds : std::min(least_seconds, most_seconds));
  };
  for (std::size_t tries = 0; (blocks.size() < needed && tries < 2 * needed) || has_time(); ++tries) {
    if (const std::optional<double> block = source.measure_block(index)) {
      blocks.push_back(*block);
    } else {
      ++row.retaken;
    }
  }
  if (blocks.empty()) return;
  row.pairs.push_back(mean_of(blocks));
  row.blocks.insert(row.blocks.end(), blocks.begin(), blocks.end());
}

}  // namespace

double confidence_half_width(const std::vector<double>& values, double risk) {
  // This expects an effect of two or three deviations, as suits five to ten values.
  constexpr double prior_precision = 0.15;
  const auto count = static_cast<double>(values.size());
  if (count < 2) return std::numeric_limits<double>::infinity();
  const double shrink = prior_precision / (count + prior_precision);
  const double ratio = (1 - std::pow(risk * risk * shrink, 1 / count)) / (1 - shrink);
  if (ratio >= 1) return std::numeric_limits<double>::infinity();
  return std::max(std::sqrt(squares_about_mean(values) / count), least_deviation) *
         std::sqrt(ratio / (1 - ratio));
}

// It looks only at the scatter of the ratios, which favours neither program.
bool wants_more_turns(const std::vector<double>& ratios, double turns_seconds, double setup_seconds,
                      double threshold) {
  constexpr double short_seconds = 0.05;
  if (ratios.size() % 2 == 0) return true;
  // By then another block is worth its set-up, since it also varies the addresses.
  if (turns_seconds >= std::max(setup_seconds, short_seconds)) return false;
  if (ratios.size() == 1) return true;
  const double middle = median(ratios);
  std::vector<double> distances(ratios.size());
  std::ranges::transform(ratios, distances.begin(), [&](double ratio) { return std::abs(ratio - middle); });
  const double error_of_the_median =
      1.86 * median(distances) / std::sqrt(ratios.size());  // if they are normal
  return error_of_the_median > wanted_deviation(std::log1p(threshold));
}

double RowEvidence::mean() const { return mean_of(pairs); }

std::vector<RowEvidence> decide_rows(std::size_t rows, const DecisionRule& rule, BlockSource& source,
                                     const std::function<void(int pairs, std::size_t open)>& progress) {
  // Starting two processes takes about a second, so a pair is used for a good part of that however few rows
  // are open. Beyond a few seconds, more pairs narrow the intervals faster than more blocks do, but the first
  // must also show how each row's blocks scatter.
  constexpr double least_seconds_of_a_pair = 0.4;
  constexpr double most_seconds_of_a_pair = 3;
  constexpr double most_seconds_of_a_visit = 0.8;
  const double limit = std::log1p(rule.threshold);
  // The bound is nearly tight for normal values, so half of the rate is kept for values that are not.
  const double risk = rule.false_alarm_rate / 2 / static_cast<double>(rows);
  std::vector<RowEvidence> evidence(rows);
  std::vector<std::size_t> open(rows);
  std::iota(open.begin(), open.end(), 0);

  const auto has_time = [&](std::size_t pair) {
    return pair <= fewest_pairs_to_alarm || source.seconds() < rule.seconds;
  };
  for (int pair = 1; !open.empty() && has_time(pair); ++pair) {
    source.next_pair();
    const auto sharers = static_cast<double>(open.size());
    const int pairs_owed = std::max(static_cast<int>(fewest_pairs_to_alarm) - pair + 1, 1);
    const double share = (rule.seconds - source.seconds()) / pairs_owed;
    const double seconds = pair == 1 ? share : std::min(share, most_seconds_of_a_pair);
    const double most_seconds = std::min(most_seconds_of_a_visit, seconds / sharers);
    std::vector<std::size_t> still_open;
    for (const std::size_t index : open) {
      RowEvidence& row = evidence[index];
      if (has_time(pair))
        visit(source, index, blocks_wanted(row, limit), least_seconds_of_a_pair / sharers, most_seconds, row);
      if (!judge(row, rule.threshold, risk)) still_open.push_back(index);
    }
    open = std::move(still_open);
    progress(pair, open.size());
  }
  return evidence;
}

}  // namespace lockstep
