#include <limits>

#include <fmt/format.h>

#include <lockstep/bench/timing/auto.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {
namespace {

constexpr std::int64_t compared_steps = 5;
constexpr double hopeless = 10;  // times the best so far

}  // namespace

const StrategyKind& fastest_strategy(const Workload& workload, const std::vector<StrategyKind>& kinds) {
  const NvtxRange range("auto");
  const StrategyKind* fastest = &kinds.front();
  double best = std::numeric_limits<double>::infinity();
  const std::int64_t steps = std::min(compared_steps, workload.describe().verify_steps);
  std::optional<Outcome> agreed;
  std::optional<Reference> reference;
  // A grain that is far too slow in a graph is too slow however it is launched.
  std::optional<Grain> given_up;
  // The fused strategies are listed last. Trying them first lets the slow ones be dropped early.
  for (auto kind = kinds.rbegin(); kind + 1 != kinds.rend(); ++kind) {
    if (kind->target.grain == given_up || refusal(*kind, workload) || !fits_in_memory(*kind, workload))
      continue;
    // Compiling would take longer than it could gain over code that was fused by hand, or over a GPU.
    if (kind->target.fuses &&
        ((kind->target.place == Place::device && fastest->target.grain == Grain::fused) ||
         fastest->target.grain == Grain::fused_step || fastest->target.place > kind->target.place))
      continue;
    try {
      Trial trial(workload, *kind);
      trial.measure(steps);
      Outcome outcome = Outcome::of(trial.run());
      if (!agreed || (!workload.describe().portable() && kind->target.place != fastest->target.place)) {
        reference.emplace(agreed.emplace(std::move(outcome)),
                          [&, kind] { return Outcome::after(steps, workload, *kind); });
      } else if (const Agreement agreement = reference.value().judge(outcome);
                 agreement.verdict == Verdict::differs) {
        throw CheckError(fmt::format("auto: {} differs from {} at {}", kind->name, fastest->name,
                                     agreement.difference.value().describe()));
      }
      const std::int64_t sampled = trial.steps_of_a_sample(steps, false, hopeless * best);
      if (sampled > trial.last_sample().steps) trial.measure(sampled);
      const double seconds = trial.last_sample().step_seconds();
      if (seconds >= hopeless * best && kind->makes_graphs && kind->target.grain != fastest->target.grain)
        given_up = kind->target.grain;
      if (seconds >= best) continue;
      best = seconds;
      fastest = &*kind;
    } catch (const NotSupported&) {
      continue;  // it refuses an operation of the plan
    }
  }
  return *fastest;
}

}  // namespace lockstep
