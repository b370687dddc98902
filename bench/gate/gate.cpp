#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/bench/gate/explain.hpp>
#include <lockstep/bench/gate/live_pair.hpp>
#include <lockstep/bench/gate/whole_runs.hpp>
#include <lockstep/bench/timing/suite.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep {
namespace {

[[noreturn]] void refuse_empty_comparison() {
  throw EnvironmentError(
      "the two programs have no row in common, so nothing could be compared; bench of each shows which "
      "strategies and cases it can run");
}

class PairedGate {
 public:
  PairedGate(const GateRequest& request, LivePair& pair) : request_(request), pair_(pair) {}

  GateOutcome run() {
    request_.note("verifying both programs");
    const std::array<Message, 2> verified = pair_.verify();
    take_rows(verified);
    note_other_bits();
    if (replays_) require_replays();
    if (pair_.rows.empty() && !any_failed(sides_[head_role].checks)) refuse_empty_comparison();
    request_.note(fmt::format("timing {}", counted(std::ssize(pair_.rows), "row")));
    const DecisionRule rule{.threshold = request_.options.threshold, .seconds = time_limit()};
    int pairs = 0;
    evidence_ = decide_rows(pair_.rows.size(), rule, pair_, [&](int done, std::size_t open) {
      pairs = done;
      request_.note(fmt::format("after {} of processes and {:.0f} s: {} open", counted(done, "pair"),
                                pair_.seconds(), counted(static_cast<std::int64_t>(open), "row")));
    });

    const WholeRuns whole =
        replays_ ? WholeRuns() : take_whole_runs(request_, verified, rule.seconds, pair_, evidence_);
    const std::map<std::string, std::string> faults = check_states_within_head();
    GateOutcome outcome{
        sides_[base_role].fact("commit"),
        {},
        compare(sides_[base_role], sides_[head_role], request_.options,
                [&](const Row& old, const Row& now, Change& change) { judge(old, now, change); }),
        fmt::format("The programs took turns in {} of processes, for {:.0f} s in all. The chance of any "
                    "false \"slower\" or \"faster\" is under {:g}%.{}",
                    counted(pairs, "pair"), pair_.seconds(), 100 * rule.false_alarm_rate,
                    whole.coverage.empty() ? "" : " " + whole.coverage)};
    for (Change& change : outcome.changes) {
      if (faults.contains(change.name)) change.faults.push_back(faults.at(change.name));
      if (whole.differences.contains(change.name))
        add_fault(change, request_.options, "hash", whole.differences.at(change.name));
    }
    outcome.head = timed_rows_of_head();
    return outcome;
  }

 private:
  /// A recording that cannot be replayed is no fault of the program's.
  void require_replays() const {
    for (const Results& side : sides_) {
      const auto failed = std::ranges::find(side.checks, Check::Status::failed, &Check::status);
      if (failed != side.checks.end())
        throw NotSupported(fmt::format("{} cannot be replayed: {}", side.origin, failed->detail));
    }
  }

  [[nodiscard]] double time_limit() const {
    std::set<std::size_t> cases;
    for (const PairedRow& row : pair_.rows) cases.insert(row.cases[head_role]);
    // The cases share it, so the time that easy ones save goes to the rest.
    const auto count = static_cast<double>(cases.size());
    return request_.seconds ? *request_.seconds * count : std::max(60.0, 24 * count);
  }

  /// Gives each verified row a copy for each state of the cache, and pairs those that both programs have.
  void take_rows(const std::array<Message, 2>& replies) {
    const std::optional<std::set<std::string>> named =
        request_.rows_file.empty() ? std::nullopt
                                   : std::optional(row_names_in(read_text(request_.rows_file)));
    std::map<std::string, std::size_t> cases_in_base;
    for (const Role role : {base_role, head_role}) {
      Results& side = sides_[role] = verified_of(replies[role]);
      side.origin = name_of(request_, role);
      std::vector<Row> verified = std::exchange(side.rows, {});
      for (std::size_t i = 0; i < verified.size(); ++i) {
        const std::size_t own_case = replies[role].at("cases_of_rows").at(i);
        for (const std::string& cache : request_.caches) {
          Row& row = verified[i];
          row.cold = cache == "cold";
          if (replays_)
            std::tie(row.state_hash, row.verify_launches, row.verify_instantiations) = std::tuple("", 0, 0);
          if (named && !named->contains(row.name())) continue;
          side.rows.push_back(row);
          if (role == base_role) {
            cases_in_base[row.name()] = own_case;
            continue;
          }
          cases_in_head_[row.name()] = own_case;
          if (!cases_in_base.contains(row.name())) continue;
          index_of_[row.name()] = pair_.rows.size();
          pair_.rows.push_back({row.name(), row.strategy, row.cold, {cases_in_base[row.name()], own_case}});
          pair_.rows.back().compares_states = !replays_;
        }
      }
    }
  }

  /// Timing takes a while, and the user may not want to wait for it.
  void note_other_bits() const {
    std::map<std::string, std::string> of_base;
    for (const Row& row : sides_[base_role].rows) of_base[row.name()] = row.state_hash;
    std::set<std::string> groups;
    for (const Row& row : sides_[head_role].rows) {
      if (of_base.contains(row.name()) && of_base[row.name()] != row.state_hash &&
          groups.insert(row.group()).second)
        request_.note(row.group() + ": head has other bits than base");
    }
  }

  [[nodiscard]] static std::vector<double> step_seconds(const std::vector<Sample>& samples) {
    std::vector<double> seconds;
    seconds.reserve(samples.size());
    for (const Sample& sample : samples) seconds.push_back(sample.step_seconds());
    return seconds;
  }

  /// Head's fastest other strategy on the same case, or else its reference; empty if that is the row itself.
  [[nodiscard]] std::string checker_of(const Row& row) const {
    std::string checker;
    const std::string label = NamedCase{row.case_name, "", "", nullptr, row.point}.label();
    for (const Check& check : sides_[head_role].checks) {
      if (check.subject == label && check.verdict == Verdict::reference && check.name != row.strategy)
        checker = check.name;
    }
    double best = HUGE_VAL;
    for (const Row& other : sides_[head_role].rows) {
      if (other.group() != row.group() || other.strategy == row.strategy) continue;
      double seconds = HUGE_VAL;
      if (const auto found = index_of_.find(other.name());
          found != index_of_.end() && !evidence_[found->second].pairs.empty())
        seconds = median(step_seconds(pair_.rows[found->second].samples[head_role]));
      if (seconds > best) continue;
      best = seconds;
      checker = other.strategy;
    }
    return checker;
  }

  /// Base cannot vouch for the timed state of a row that is new or has other bits. Returns faults by row.
  std::map<std::string, std::string> check_states_within_head() {
    std::map<std::string, std::string> faults;
    for (const Row& row : sides_[head_role].rows) {
      const std::size_t own_case = cases_in_head_.at(row.name());
      const auto paired = index_of_.find(row.name());
      if (paired != index_of_.end()) {
        const auto& [of_base, of_head] = pair_.rows[paired->second].timed_hashes;
        if (of_base == of_head) continue;
      }
      const std::string checker = checker_of(row);
      const TimedState own =
          pair_.turn_of_head(own_case, row.strategy, row.cold,
                             paired == index_of_.end() ? 0 : pair_.rows[paired->second].steps, checker);
      const std::string after_steps = "after " + counted(own.steps, "timed step");
      if (paired == index_of_.end() && !own.not_finite.empty()) {
        faults[row.name()] = fmt::format("{} the state is not finite: {}", after_steps, own.not_finite);
      } else if (!own.agrees) {
        faults[row.name()] =
            fmt::format("{} the state differs from head's own under {}", after_steps, checker);
      }
    }
    return faults;
  }

  /// The verdict stands even if a program breaks down now.
  std::string explain(const PairedRow& row) {
    try {
      if (breakdown_.empty()) return explain_slowdown(row.samples, pair_.time_operations(row));
    } catch (const CheckError& error) {
      breakdown_ = error.what();
    } catch (const EnvironmentError& error) {
      breakdown_ = error.what();
    }
    return "its operations could not be timed, as " + breakdown_;
  }

  void judge(const Row& old, const Row& now, Change& change) {
    const PairedRow& row = pair_.rows[index_of_.at(old.name())];
    const RowEvidence& evidence = evidence_[index_of_.at(old.name())];
    change.verdict = evidence.verdict;
    const std::string after_steps = "after " + counted(row.steps, "timed step");
    if (!row.not_finite.empty()) {
      change.faults.push_back(fmt::format("{} the state is not finite: {}", after_steps, row.not_finite));
    } else if (old.state_hash == now.state_hash &&
               row.timed_hashes[base_role] != row.timed_hashes[head_role]) {
      add_fault(change, request_.options, "hash", after_steps + " the state differs from that of base");
    }
    if (evidence.retaken > 0)
      change.notes.push_back(
          fmt::format("{} taken again, as the GPU was throttling", counted(evidence.retaken, "block")));
    if (evidence.pairs.empty()) {
      change.notes.emplace_back("it has no time");
      return;
    }
    if (const std::int64_t before = row.samples[base_role].back().steps,
        after = row.samples[head_role].back().steps;
        before != after)
      change.notes.push_back(
          fmt::format("a turn ended after {} in base and {} in head; the ratio is of whole turns",
                      counted(before, "step"), after));
    // Head's time follows from the paired ratio, which drift does not disturb as it does two separate
    // medians.
    const double ratio = std::exp(evidence.mean());
    change.before = median(step_seconds(row.samples[base_role]));
    change.after = change.before * ratio;
    if (const double margin = std::exp(confidence_half_width(evidence.pairs, 0.05)); std::isfinite(margin)) {
      change.low = ratio / margin;
      change.high = ratio * margin;
    }
    if (evidence.verdict == Verdict::slower)
      change.faults.push_back(fmt::format("it is {:.1f}% slower, and at least {:.1f}%; {}", 100 * (ratio - 1),
                                          100 * (change.low - 1), explain(row)));
  }

  /// The rows that were timed. Each keeps no more samples than `bench` would write.
  [[nodiscard]] Results timed_rows_of_head() const {
    Results results = sides_[head_role];
    std::erase_if(results.rows, [&](Row& row) {
      const auto found = index_of_.find(row.name());
      if (found == index_of_.end() || evidence_[found->second].pairs.empty()) return true;
      const std::vector<Sample>& turns = pair_.rows[found->second].samples[head_role];
      const std::size_t kept =
          std::min<std::size_t>(evidence_[found->second].blocks.size(), StoppingRule().most);
      for (std::size_t i = 0; i < kept; ++i) row.samples.push_back(turns[i * turns.size() / kept]);
      row.summarize();
      return false;
    });
    return results;
  }

  const GateRequest& request_;
  const bool replays_ = !request_.replayer.empty();
  LivePair& pair_;
  std::array<Results, 2> sides_;
  std::map<std::string, std::size_t> index_of_;  ///< in `pair_.rows` and `evidence_`, by the name of the row
  std::vector<RowEvidence> evidence_;
  std::map<std::string, std::size_t> cases_in_head_;  ///< the index of each row's case
  std::string breakdown_;
};

}  // namespace

GateOutcome run_gate(const GateRequest& request) {
  if (!request.rows_file.empty()) static_cast<void>(read_text(request.rows_file));  // before any work
  LivePair pair(request);
  pair.start();
  GateOutcome outcome = PairedGate(request, pair).run();
  const auto says_nothing = [](const Change& change) {
    return change.faults.empty() && (change.verdict == Verdict::added || change.verdict == Verdict::missing);
  };
  if (std::all_of(outcome.changes.begin(), outcome.changes.end(), says_nothing)) refuse_empty_comparison();
  return outcome;
}

}  // namespace lockstep
