#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/bench/gate/compare.hpp>
#include <lockstep/bench/timing/grouped_rows.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep {
namespace {

/// The accepted probability that a comparison wrongly calls any of its rows slower.
constexpr double risk_of_false_alarm = 0.01;
/// Repetitions within one process cannot show how processes differ in the placement of their threads and
/// memory. This relative error is added to each time to allow for that.
constexpr double process_error = 0.002;

/// The uncertainty of a sum of logarithms, with Welch's degrees of freedom.
struct Spread {
  void add(const Row& row) {
    const double own = row.time.relative_error * row.time.relative_error;
    known = known && row.time.count > 1;
    variance += own + process_error * process_error;
    uncertainty += own * own / std::max(row.time.count - 1, 1);
  }
  [[nodiscard]] double bound(double row_risk) const {
    return std::sqrt(variance) *
           student_bound(row_risk, uncertainty > 0 ? std::min(variance * variance / uncertainty, 1e6) : 1e6);
  }

  bool known = true;
  double variance = 0;
  double uncertainty = 0;
};

/// The geometric mean. Its error is the larger of what the runs claim and what their scatter shows.
void pool_times(const std::vector<const Row*>& twins, Row& row) {
  const auto count = static_cast<double>(twins.size());
  double mean = 0;
  for (const Row* twin : twins) mean += std::log(twin->time.median) / count;
  double within = 0;
  double between = 0;
  double host_baseline = 1;
  int repetitions = 0;
  for (const Row* twin : twins) {
    within += std::pow(twin->time.relative_error / count, 2);
    between += std::pow(std::log(twin->time.median) - mean, 2) / (count * (count - 1));
    host_baseline *= std::pow(twin->host_baseline, 1 / count);
    repetitions += twin->time.count;
    for (const std::string& flag : twin->flags) {
      if (std::find(row.flags.begin(), row.flags.end(), flag) == row.flags.end()) row.flags.push_back(flag);
    }
  }
  // The degrees of freedom are those of the runs, to the extent that their scatter is all that is known.
  const double share = between > within ? 1 - within / between : 0;
  const int effective =
      share == 0 ? repetitions
                 : static_cast<int>(std::min<double>(1 + (count - 1) / (share * share), repetitions));
  row.time = {std::exp(mean), std::sqrt(std::max(within, between)), effective};
  row.host_baseline = host_baseline;
}

class FileComparison {
 public:
  FileComparison(const Results& before, const Results& after, const GateOptions& options)
      : before_(before), after_(after), options_(options), old_rows_(before), new_rows_(after) {
    for (const Check& check : after.checks) {
      if (check.kind == Check::Kind::hash) hash_verdicts_.emplace(check.subject, check.verdict);
    }
  }

  [[nodiscard]] std::vector<Change> of_rows(const TimeJudge& judge) const {
    std::vector<Change> changes;
    for (const Row& old : before_.rows) {
      const Row* now = new_rows_.find(old.group(), old.strategy);
      changes.push_back(now != nullptr ? of_pair(old, *now, judge) : of_missing(old));
    }
    for (const Row& now : after_.rows) {
      if (old_rows_.find(now.group(), now.strategy) == nullptr)
        changes.push_back({now.name(), now.group(), now.strategy, Verdict::added, 0,
                           options_.across_gpus ? 0 : now.time.median});
    }
    return changes;
  }

 private:
  [[nodiscard]] Change of_pair(const Row& old, const Row& now, const TimeJudge& judge) const {
    Change change{old.name(), old.group(), old.strategy, Verdict::inconclusive};
    judge ? judge(old, now, change) : judge_time(old, now, change);
    if (old.state_hash != now.state_hash) judge_hash(old, now, change);
    if (!options_.across_gpus) {  // tile sizes, and so launch counts, depend on the GPU
      if (now.verify_launches > old.verify_launches)
        add_fault(change, options_, "launches",
                  fmt::format("launches rose from {} to {}", old.verify_launches, now.verify_launches));
      if (now.verify_instantiations > old.verify_instantiations)
        add_fault(change, options_, "launches",
                  fmt::format("instantiations rose from {} to {}", old.verify_instantiations,
                              now.verify_instantiations));
    }
    for (const std::string& flag : old.flags) change.notes.push_back("before: " + flag);
    for (const std::string& flag : now.flags) change.notes.push_back("after: " + flag);
    return change;
  }

  [[nodiscard]] Change of_missing(const Row& old) const {
    Change change{old.name(), old.group(), old.strategy, Verdict::missing,
                  options_.across_gpus ? 0 : old.time.median};
    add_fault(change, options_, "missing", "it has no timing in " + after_.origin);
    return change;
  }

  void judge_hash(const Row& old, const Row& now, Change& change) const {
    const auto record_says = [&](Verdict verdict) {
      const std::string label = NamedCase{now.case_name, "", "", nullptr, now.point}.label();
      return hash_verdicts_.contains({label, verdict});
    };
    if (options_.across_gpus && record_says(Verdict::not_portable)) return;
    const bool recorded = record_says(Verdict::identical) && options_.allowed.contains("recorded-hash");
    add_fault(change, options_, recorded ? "recorded-hash" : "hash",
              fmt::format("the state hash changed from {:.16} to {:.16}{}", old.state_hash, now.state_hash,
                          old.fingerprint != now.fingerprint ? ", as did the case's settings" : ""));
  }

  void judge_time(const Row& old, const Row& now, Change& change) const {
    Spread spread;
    const auto level = [&](const Results& results, const GroupedRows& rows, const Row& row) {
      spread.add(row);
      if (!options_.across_gpus) return row.time.median;
      const Row* stream = rows.find(row.group(), "stream");
      if (stream == nullptr)
        throw InputError(fmt::format("{} has no timing of {} under stream, to take ratios to", results.origin,
                                     row.group()));
      spread.add(*stream);
      return row.time.median / stream->time.median;
    };
    change.before = level(before_, old_rows_, old);
    change.after = level(after_, new_rows_, now);
    if (!spread.known) {
      change.notes.emplace_back("timed only once");
      return;
    }

    const double ratio = change.after / change.before;
    const bool is_unit = options_.across_gpus && old.strategy == "stream";
    const double margin = is_unit ? 1 : std::exp(spread.bound(0.05));
    // With many rows, some 95% interval will miss its true value by chance.
    const double caution =
        is_unit
            ? 1
            : std::exp(spread.bound(risk_of_false_alarm / static_cast<double>(before_.rows.size()))) / margin;
    // The host's change of speed may or may not have affected this row, so the interval covers both.
    const double host = !options_.across_gpus && old.host_baseline > 0 && now.host_baseline > 0
                            ? now.host_baseline / old.host_baseline
                            : 1;
    change.low = ratio / std::max(host, 1.0) / margin;
    change.high = ratio / std::min(host, 1.0) * margin;
    if (std::abs(host - 1) > options_.threshold)
      change.notes.push_back(fmt::format("the host's own time changed by {:+.0f}%", 100 * (host - 1)));

    change.verdict = judge_ratio({std::log(change.low / caution), std::log(change.high * caution)},
                                 {std::log(change.low), std::log(change.high)}, options_.threshold);
    if (change.verdict == Verdict::slower)
      change.faults.push_back(fmt::format("it is {:.1f}% slower, and at least {:.1f}%", 100 * (ratio - 1),
                                          100 * (change.low - 1)));
  }

  const Results& before_;
  const Results& after_;
  const GateOptions& options_;
  const GroupedRows old_rows_, new_rows_;
  std::set<std::pair<std::string, Verdict>> hash_verdicts_;  ///< of the newer file, each after its case
};

}  // namespace

void add_fault(Change& change, const GateOptions& options, const std::string& kind, const std::string& text) {
  if (options.allowed.contains(kind)) return change.notes.push_back("allowed: " + text);
  change.faults.push_back(text);
}

Results pool(const std::vector<Results>& runs) {
  Results pooled = runs.at(0);
  pooled.rows.clear();
  pooled.checks.clear();
  std::unordered_map<std::string, std::vector<const Row*>> twins;
  for (const Results& run : runs) {
    if (run.machine() != pooled.machine())
      throw InputError(fmt::format(
          "{} and {} are from different machines; the runs of one build must all come from one machine",
          pooled.origin, run.origin));
    pooled.checks.insert(pooled.checks.end(), run.checks.begin(), run.checks.end());
    for (const Row& row : run.rows) {
      std::vector<const Row*>& same = twins[row.name()];
      if (same.empty()) pooled.rows.push_back(row);
      same.push_back(&row);
      if (row.state_hash != same.front()->state_hash)
        throw InputError(
            fmt::format("{} has a different state hash for {} from the runs that it is pooled with",
                        run.origin, row.name()));
    }
  }
  for (Row& row : pooled.rows) {
    if (const auto& same = twins.at(row.name()); same.size() > 1) pool_times(same, row);
  }
  return pooled;
}

std::vector<Change> compare(const Results& before, const Results& after, const GateOptions& options,
                            const TimeJudge& judge) {
  if (before.machine() != after.machine() && !options.across_gpus) {
    throw InputError(
        fmt::format("{} is from {} and {} from {}; --across-cards compares their ratios to stream",
                    before.origin, before.machine(), after.origin, after.machine()));
  }
  std::vector<Change> changes = FileComparison(before, after, options).of_rows(judge);
  // A strategy with wrong bits has no row. That must not be mistaken for an allowed missing row.
  for (const Check& check : after.checks) {
    if (check.status != Check::Status::failed ||
        (check.kind == Check::Kind::hash && options.allowed.contains("hash")))
      continue;
    changes.push_back({check.subject + "/" + check.name, check.subject, check.name, check.verdict});
    changes.back().faults = {check.detail};
  }
  return changes;
}

}  // namespace lockstep
