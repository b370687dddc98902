#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/bench/gate/whole_runs.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

constexpr double longest_built_in_seconds = 0.25;
constexpr double seconds_of_a_batch = 0.5;
/// It comes out of the half of the gate's rate that the first decision leaves unused.
constexpr double false_alarm_rate = 0.002;

/// Some of a pair's rows, as a source of their own.
class SomeRows final : public BlockSource {
 public:
  SomeRows(LivePair& pair, const std::vector<std::size_t>& rows) : pair_(pair), rows_(rows) {}

  void next_pair() override { pair_.next_pair(); }
  std::optional<double> measure_block(std::size_t row) override { return pair_.measure_block(rows_.at(row)); }
  [[nodiscard]] double seconds() const override { return watch_.seconds(); }

 private:
  LivePair& pair_;
  const std::vector<std::size_t>& rows_;
  Stopwatch watch_;
};

double step_seconds(const PairedRow& row) { return row.samples[base_role].back().step_seconds(); }

/// Of each case that has a timed row; a cold row only if it has no other.
std::vector<std::size_t> fastest_rows(const std::vector<PairedRow>& rows) {
  const auto rank = [&](std::size_t index) { return std::pair(rows[index].cold, step_seconds(rows[index])); };
  std::map<std::size_t, std::size_t> by_case;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (rows[index].samples[base_role].empty()) continue;
    std::size_t& best = by_case.try_emplace(rows[index].cases[head_role], index).first->second;
    if (rank(index) < rank(best)) best = index;
  }
  std::vector<std::size_t> fastest;
  fastest.reserve(by_case.size());
  for (const auto& [own_case, index] : by_case) fastest.push_back(index);
  return fastest;
}

class WholeRunCheck {
 public:
  WholeRunCheck(const GateRequest& request, const std::array<Message, 2>& verified, LivePair& pair,
                std::vector<RowEvidence>& evidence)
      : request_(request), verified_(verified), pair_(pair), evidence_(evidence) {}

  WholeRuns run(double seconds) {
    std::vector<std::string> covered;
    const std::vector<std::size_t> fastest = fastest_rows(pair_.rows);
    for (std::size_t index = 0; index < pair_.rows.size(); ++index) {
      if (std::ranges::count(fastest, index) == 0 && !is_own_loop(pair_.rows[index])) continue;
      const std::string name = pair_.rows[index].name;
      covered.push_back(fmt::format("{}, {}", name, take(index)));
    }
    if (!suspects_.empty()) decide_again(seconds);
    if (!covered.empty())
      result_.coverage = fmt::format("States were compared after: {}.", fmt::join(covered, "; "));
    return std::move(result_);
  }

 private:
  /// A replay does not run the user's host code, which may be what has become slow.
  [[nodiscard]] bool is_own_loop(const PairedRow& row) const {
    return row.strategy == "stream" && !row.cold && !row.samples[base_role].empty() &&
           verified_[head_role].contains("cases") &&
           verified_[head_role].at("cases").at(row.cases[head_role]).at("may_launch_itself");
  }

  /// Returns what it has covered.
  std::string take(std::size_t index) {
    PairedRow& row = pair_.rows[index];
    const std::string timed = counted(row.samples[base_role].back().steps, "step");
    if (!verified_[head_role].contains("cases")) return timed + ", as head is too old for more";
    const Message& facts = verified_[head_role].at("cases").at(row.cases[head_role]);
    const bool is_base_recent = verified_[base_role].contains("cases");
    const Message& of_base =
        is_base_recent ? verified_[base_role].at("cases").at(row.cases[base_role]) : facts;
    const std::int64_t steps =
        std::min(facts.at("steps").get<std::int64_t>(), of_base.at("steps").get<std::int64_t>());
    const bool has_tolerance = facts.at("has_tolerance") && of_base.at("has_tolerance");
    const bool is_whole = row.samples[base_role].back().steps < row.steps || row.steps >= steps;
    const double seconds = step_seconds(row) * static_cast<double>(steps);
    if (!is_whole && !facts.at("is_users") && seconds > longest_built_in_seconds)
      return fmt::format("{} of at most {}", timed, with_commas(steps));

    PairedRow whole{.name = row.name,
                    .strategy = row.strategy,
                    .cases = row.cases,
                    .steps = steps,
                    .batch = std::max<std::int64_t>(std::llround(seconds_of_a_batch / step_seconds(row)), 1),
                    .compares_states = !has_tolerance,
                    .on_gpu = row.on_gpu,
                    .turn_seconds = seconds};
    if (has_tolerance && is_base_recent) {
      if (const auto difference = pair_.difference_in_windows(whole, of_base.at("verify_steps"))) {
        request_.note(fmt::format("{}: {}", row.name, *difference));
        result_.differences[row.name] = *difference;
      }
    }
    if (!is_whole) time(index, whole, facts.at("is_users"));
    if (has_tolerance && !is_base_recent)
      return "no step, as base is too old to compare states under a tolerance";
    const std::string covered = facts.at("steps") == of_base.at("steps")
                                    ? "the whole case"
                                    : counted(steps, "step") + ", as one program's case ends there";
    return has_tolerance ? "each window of " + covered : covered;
  }

  void time(std::size_t index, const PairedRow& whole, bool may_change_in_cost) {
    const bool looks_at_time =
        may_change_in_cost && evidence_[index].verdict != Verdict::slower && !pair_.rows[index].cold;
    pair_.rows.push_back(whole);
    const bool is_suspect = looks_at_time && seems_slower_later(index, pair_.rows.size() - 1);
    if (!looks_at_time) pair_.measure_block(pair_.rows.size() - 1);
    PairedRow taken = std::move(pair_.rows.back());
    pair_.rows.pop_back();

    PairedRow& row = pair_.rows[index];
    const auto is_sound = [](const PairedRow& one) {
      return one.timed_hashes[base_role] == one.timed_hashes[head_role] && one.not_finite.empty();
    };
    if (is_sound(row) && !is_sound(taken)) {
      request_.note(row.name + ": the states differ at the end of the case");
      row.steps = taken.steps;
      row.timed_hashes = taken.timed_hashes;
      row.not_finite = taken.not_finite;
    }
    if (!is_suspect) return;
    taken.timed_hashes = row.timed_hashes;
    taken.not_finite = row.not_finite;
    taken.samples = {};
    row = std::move(taken);
    suspects_.push_back(index);
  }

  /// What is constant within a pair of processes cancels between a usual round and a whole run. One stall of
  /// the host takes such a difference far over the mark, so the median of a few must stay there.
  bool seems_slower_later(std::size_t usual, std::size_t whole) {
    constexpr int most_rounds = 5;
    const double limit = std::log1p(request_.options.threshold);
    std::vector<double> expected;
    for (int round = 1; round <= most_rounds; ++round) {
      const std::optional<double> of_first_steps = pair_.measure_block(usual);
      const std::optional<double> of_all = pair_.measure_block(whole);
      if (!of_first_steps || !of_all) return true;
      expected.push_back(evidence_[usual].mean() + *of_all - *of_first_steps);
      if (median(expected) <= limit / 2) return false;
      if (round > 1 && std::ranges::min(expected) > 3 * limit) return true;
    }
    return true;
  }

  void decide_again(double seconds) {
    request_.note(fmt::format("timing whole runs of {}, whose later steps may be slower",
                              counted(std::ssize(suspects_), "row")));
    SomeRows source(pair_, suspects_);
    const std::vector<RowEvidence> again =
        decide_rows(suspects_.size(), {request_.options.threshold, false_alarm_rate, seconds}, source,
                    [](int, std::size_t) {});
    for (std::size_t i = 0; i < again.size(); ++i) evidence_[suspects_[i]] = again[i];
  }

  const GateRequest& request_;
  const std::array<Message, 2>& verified_;
  LivePair& pair_;
  std::vector<RowEvidence>& evidence_;
  std::vector<std::size_t> suspects_;
  WholeRuns result_;
};

}  // namespace

WholeRuns take_whole_runs(const GateRequest& request, const std::array<Message, 2>& verified, double seconds,
                          LivePair& pair, std::vector<RowEvidence>& evidence) {
  return WholeRunCheck(request, verified, pair, evidence).run(seconds);
}

}  // namespace lockstep
