#include <limits>

#include <fmt/format.h>

#include <lockstep/bench/timing/auto.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/core/capabilities.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/verify/difference.hpp>

namespace lockstep {
namespace {

constexpr std::int64_t compared_steps = 5;
constexpr double long_enough = 2e-3;  // seconds; some hundred times the cost of a wait
constexpr double hopeless = 10;       // times the best so far

}  // namespace

const StrategyKind& fastest_strategy(const Workload& workload, const std::vector<StrategyKind>& kinds) {
  const NvtxRange range("auto");
  const StrategyKind* fastest = &kinds.front();
  double best = std::numeric_limits<double>::infinity();
  std::optional<Outcome> agreed;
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
      Sample sample = trial.measure(std::min(compared_steps, workload.describe().verify_steps));
      Outcome outcome = Outcome::of(trial.run());
      if (!agreed || (!workload.describe().portable() && kind->target.place != fastest->target.place)) {
        agreed = std::move(outcome);
      } else if (const auto difference = first_difference(*agreed, outcome)) {
        throw CheckError(
            fmt::format("auto: {} differs from {} at {}", kind->name, fastest->name, difference->describe()));
      }
      for (std::int64_t steps = 4 * sample.steps;
           steps <= trial.most_steps() && sample.seconds < long_enough &&
           sample.step_seconds() < hopeless * best;
           steps *= 4) {
        sample = trial.measure(steps);
      }
      if (sample.step_seconds() >= hopeless * best && kind->makes_graphs &&
          kind->target.grain != fastest->target.grain)
        given_up = kind->target.grain;
      if (sample.step_seconds() >= best) continue;
      best = sample.step_seconds();
      fastest = &*kind;
    } catch (const NotSupported&) {
      continue;  // it refuses an operation of the plan
    }
  }
  return *fastest;
}

}  // namespace lockstep
