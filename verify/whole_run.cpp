#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/batch_size.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/locate.hpp>
#include <lockstep/verify/whole_run.hpp>

namespace lockstep {
namespace {

/// A run with its strategy.
struct Runner {
  Runner(const Workload& workload, const StrategyKind& kind)
      : strategy(kind.make()), run(workload.start(*strategy)) {}

  std::unique_ptr<Strategy> strategy;
  std::unique_ptr<Run> run;
};

std::size_t bytes_of(const Checkpoint& checkpoint) {
  constexpr std::size_t least_bytes = std::size_t{1} << 16U;  // more than any bookkeeping takes
  std::size_t bytes = least_bytes;
  for (const Field& field : checkpoint.state) bytes += sizeof field + field.row_values * sizeof(double);
  for (const std::vector<std::byte>& array : checkpoint.other_arrays) bytes += array.size();
  return bytes;
}

class WholeRun {
 public:
  WholeRun(const NamedCase& subject, const StrategyKind& reference, const StrategyKind& kind)
      : subject_(subject), reference_(reference), kind_(kind) {}

  Check by_bits() {
    std::optional<Runner> runner;
    const auto to_the_end = [&](const StrategyKind& kind) {
      runner.reset();
      runner.emplace(workload_, kind);
      advance_with_progress(*runner->run, *runner->strategy, description_.steps,
                            "taking " + kind.name + " to the end");
      return Outcome::of(*runner->run);
    };
    const Outcome expected = to_the_end(reference_);
    const std::int64_t steps = runner.value().run->step();
    if (auto check = if_not_finite(*runner.value().run, expected.state)) return *check;
    const Agreement agreement =
        Reference(expected, [&] { return to_the_end(reference_); }).judge(to_the_end(kind_));
    runner.reset();
    if (agreement.holds())
      return result(agreement.verdict, fmt::format("{} has the bits of {} after {}", kind_.name,
                                                   reference_.name, all_of(steps)));
    if (agreement.verdict != Verdict::differs)
      return result(agreement.verdict, fmt::format("after {}, {}", counted(steps, "step"),
                                                   agreement.complaint(reference_.name)));
    return result(Verdict::differs,
                  kind_.name + " " +
                      locate(workload_, reference_, kind_, steps, agreement.difference.value()).describe());
  }

  Check in_windows() {
    // Runs of an adopted program take turns with its variables, and each change of turn costs a capture of
    // every step so far. So the reference goes ahead by many windows.
    constexpr std::size_t most_bytes_ahead = std::size_t{1} << 30U;
    const Runner follower(workload_, kind_);
    const Runner leader(workload_, reference_);
    Run& lead = *leader.run;
    const auto has_ended = [&] { return lead.step() >= description_.steps || lead.stopped_after(); };
    const LongTask task(fmt::format("comparing {} with {}", kind_.name, reference_.name),
                        2 * description_.steps);
    while (!has_ended()) {
      std::vector<Checkpoint> ends;
      for (std::size_t bytes = 0; bytes < most_bytes_ahead && !has_ended(); bytes += bytes_of(ends.back())) {
        lead.advance(std::min(description_.verify_steps, description_.steps - lead.step()));
        ends.push_back(lead.save().get());
        task.reached(lead.step() + follower.run->step());
      }
      for (const Checkpoint& end : ends) {
        const std::int64_t from = follower.run->step();
        if (const auto difference = follow(*follower.run, end))
          return result(Verdict::differs,
                        fmt::format("from the state of {} after step {}, {} differs after step {}, at {}",
                                    reference_.name, from, kind_.name, end.step, difference->describe()));
        task.reached(lead.step() + end.step);
      }
    }
    if (auto check = if_not_finite(lead, lead.state())) return *check;
    return result(Verdict::within_tolerance,
                  fmt::format("{} agrees with {} for {}, in windows of {}", kind_.name, reference_.name,
                              all_of(lead.step()), description_.verify_steps));
  }

 private:
  static std::string all_of(std::int64_t steps) { return "all " + counted(steps, "step"); }

  [[nodiscard]] Check result(Verdict verdict, const std::string& detail) const {
    return Check::of(subject_.label(), Check::Kind::audit, whole_run_name, verdict, detail);
  }

  [[nodiscard]] std::optional<Check> if_not_finite(Run& run, const Fields& state) const {
    std::optional<std::string> where = first_not_finite(state);
    if (!where && run.stopped_after() && run.save().get().is_stopped_by_nan())
      where = "the value of the stop condition is NaN";
    if (!where) return std::nullopt;
    return result(Verdict::not_finite, fmt::format("after step {}, {}", run.step(), *where));
  }

  const NamedCase& subject_;
  const StrategyKind& reference_;
  const StrategyKind& kind_;
  const Workload& workload_ = *subject_.workload;
  const Description description_ = workload_.describe();
};

}  // namespace

Check check_whole_run(const NamedCase& subject, const StrategyKind& reference, const StrategyKind& kind) {
  WholeRun whole(subject, reference, kind);
  try {
    return subject.workload->describe().has_tolerance ? whole.in_windows() : whole.by_bits();
  } catch (const CheckError& error) {
    return Check::of(subject.label(), Check::Kind::audit, whole_run_name, Verdict::failed, error.what());
  }
}

std::optional<Difference> follow(Run& run, const Checkpoint& lead) {
  run.advance(lead.step - run.step());
  Checkpoint own = run.save().get();
  if (auto difference = first_difference(lead.state, own.state)) return difference;
  if (own.step != lead.step) return std::nullopt;  // it has stopped, and must go on agreeing as it is
  own.state = lead.state;
  const auto have_one_size = [](const auto& a, const auto& b) { return a.size() == b.size(); };
  if (!own.holds_addresses && !lead.holds_addresses &&
      std::ranges::equal(own.other_arrays, lead.other_arrays, have_one_size))
    own.other_arrays = lead.other_arrays;
  run.restore(own);
  return std::nullopt;
}

}  // namespace lockstep
