#include <algorithm>
#include <set>

#include <fmt/format.h>

#include <lockstep/core/support/long_task.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit/audits.hpp>

namespace lockstep::audit {
namespace {

/// Each time costs a build.
std::int64_t times_to_try(const Subject& subject) {
  constexpr std::int64_t fewest = 3;
  constexpr std::int64_t most = 1000;
  constexpr std::size_t bytes_in_all = std::size_t{1} << 28U;
  if (subject.workload.describe().may_launch_itself()) return fewest;
  const auto strategy = subject.plain.make();
  std::size_t bytes = 1;
  for (const RunArray& array : subject.workload.start(*strategy)->arrays()) bytes += array.range.bytes;
  return std::clamp(static_cast<std::int64_t>(bytes_in_all / bytes), fewest, most);
}

/// Other arguments need not matter: a functor may have padding, or a member that it never reads.
std::optional<Difference> effect_of(const Workload& later, const Subject& subject, std::int64_t most_steps) {
  for (std::int64_t steps = 1;; steps = std::min(10 * steps, most_steps)) {
    const auto run = [&] { return Outcome::after(steps, subject.workload, subject.plain); };
    const Agreement agreement = Reference(run(), run).judge(Outcome::after(steps, later, subject.plain));
    if (agreement.verdict == Verdict::differs) return agreement.difference;
    if (!agreement.holds() || steps == most_steps) return std::nullopt;
  }
}

}  // namespace

Report frozen_time(const Subject& subject) {
  const Workload& workload = subject.workload;
  if (subject.steps < 2 || !workload.recorded_later(1)) return {};
  const std::int64_t times = std::min(times_to_try(subject), subject.steps - 1);
  // An identity leaves out the structs that `launch` operations pass.
  std::set<std::optional<std::string>> tried;
  if (!workload.describe().may_launch_itself()) tried.insert(workload.identity());
  std::int64_t most_steps = std::min<std::int64_t>(subject.steps, 1000);
  const LongTask task("recording the step at later times", times);
  for (std::int64_t time = times; time > 0; task.reached(times - --time)) {
    const auto steps = static_cast<std::int64_t>(static_cast<double>(subject.steps - 1) *
                                                 static_cast<double>(time) / static_cast<double>(times));
    const std::unique_ptr<Workload> later = workload.recorded_later(steps);
    if (!tried.insert(later->identity()).second) continue;
    if (const auto difference = effect_of(*later, subject, most_steps))
      return {{{Finding::Harm::always, Verdict::varies,
                fmt::format(
                    "recorded at the t of step {}, the step gives another result at {}, so its plan freezes "
                    "the time; keep clock.at(t) of an odeint::Clock in the functor, and compute from it "
                    "in the kernel",
                    with_commas(steps + 1), difference->where)}}};
    most_steps = std::min<std::int64_t>(most_steps, 10);
  }
  return {{}, "the same step at " + counted(times, "later time")};
}

}  // namespace lockstep::audit
