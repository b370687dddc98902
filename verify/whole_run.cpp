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
  std::size_t bytes = 0;
  for (const Field& field : checkpoint.state) bytes += field.row_values * sizeof(double);
  for (const std::vector<std::byte>& array : checkpoint.other_arrays) bytes += array.size();
  return bytes;
}

class WholeRun {
 public:
  WholeRun(const NamedCase& subject, const StrategyKind& reference, const StrategyKind& kind)
      : subject_(subject), reference_(reference), kind_(kind) {}

  Check by_bits() {
    const Outcome expected = to_the_end(reference_);
    const std::int64_t steps = steps_taken_;
    if (auto check = if_not_finite(expected.state, steps)) return *check;
    const Agreement agreement =
        Reference(expected, [&] { return to_the_end(reference_); }).judge(to_the_end(kind_));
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
    if (auto check = if_not_finite(lead.state(), lead.step())) return *check;
    return result(Verdict::within_tolerance,
                  fmt::format("{} agrees with {} for {}, in windows of {}", kind_.name, reference_.name,
                              all_of(lead.step()), description_.verify_steps));
  }

 private:
  static std::string all_of(std::int64_t steps) { return "all " + counted(steps, "step"); }

  [[nodiscard]] Check result(Verdict verdict, const std::string& detail) const {
    return Check::of(subject_.label(), Check::Kind::audit, whole_run_name, verdict, detail);
  }

  [[nodiscard]] std::optional<Check> if_not_finite(const Fields& state, std::int64_t step) const {
    const std::optional<std::string> where = first_not_finite(state);
    if (!where) return std::nullopt;
    return result(Verdict::not_finite, fmt::format("after step {}, {}", step, *where));
  }

  Outcome to_the_end(const StrategyKind& kind) {
    const Runner runner(workload_, kind);
    advance_with_progress(*runner.run, *runner.strategy, description_.steps,
                          "taking " + kind.name + " to the end");
    steps_taken_ = runner.run->step();
    return Outcome::of(*runner.run);
  }

  const NamedCase& subject_;
  const StrategyKind& reference_;
  const StrategyKind& kind_;
  const Workload& workload_ = *subject_.workload;
  const Description description_ = workload_.describe();
  std::int64_t steps_taken_ = 0;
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
  if (!lead.other_arrays.empty() && !own.holds_addresses) own.other_arrays = lead.other_arrays;
  run.restore(own);
  return std::nullopt;
}

}  // namespace lockstep
