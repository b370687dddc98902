#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {
namespace {

void require_runnable(const StrategyKind& kind, const NamedCase& subject) {
  if (kind.unavailable)
    throw EnvironmentError(fmt::format("strategy '{}' is unavailable: {}", kind.name, *kind.unavailable));
  if (const auto reason = refusal(kind, *subject.workload))
    throw NotSupported(fmt::format("strategy '{}' cannot run {}: {}", kind.name, subject.name, *reason));
  require_memory(kind, *subject.workload);
}

constexpr std::int64_t compared_steps = 5;
constexpr double shortest_for_a_search = 5;  // seconds of the run
constexpr double hopeless = 10;              // times the best so far

}  // namespace

const StrategyKind& fastest_strategy(const Workload& workload, const std::vector<StrategyKind>& kinds,
                                     const StrategyKind& reference) {
  const NvtxRange range("auto");
  const StrategyKind* fastest = &kinds.front();
  double best = std::numeric_limits<double>::infinity();
  const std::int64_t steps = std::min(compared_steps, workload.describe().verify_steps);
  std::optional<Outcome> agreed;
  const auto run_reference = [&] { return Outcome::after(steps, workload, reference); };
  // A grain that is far too slow in a graph is too slow however it is launched.
  std::optional<Grain> given_up;
  // The fused strategies are listed last. Trying them first lets the slow ones be dropped early.
  std::vector<const StrategyKind*> order;
  for (auto kind = kinds.rbegin(); kind + 1 != kinds.rend(); ++kind) order.push_back(&*kind);
  // But the fusion of captured launches takes a search, which only a long run repays.
  const auto searches = [&](const StrategyKind* kind) { return fuses_captured_launches(*kind, workload); };
  std::stable_partition(order.begin(), order.end(), std::not_fn(searches));
  for (const StrategyKind* kind : order) {
    if (searches(kind) && best * static_cast<double>(workload.describe().steps) < shortest_for_a_search)
      continue;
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
        agreed = std::move(outcome);
      } else if (const auto difference = first_difference(*agreed, outcome)) {
        if (!Reference(run_reference(), run_reference).with_itself().holds()) return *fastest;
        throw CheckError(
            fmt::format("auto: {} differs from {} at {}", kind->name, fastest->name, difference->describe()));
      }
      const std::int64_t sampled = trial.steps_of_a_sample(steps, false, hopeless * best);
      if (sampled > trial.last_sample().steps) trial.measure(sampled);
      const double seconds = trial.last_sample().step_seconds();
      if (seconds >= hopeless * best && kind->makes_graphs && kind->target.grain != fastest->target.grain)
        given_up = kind->target.grain;
      if (seconds >= best) continue;
      best = seconds;
      fastest = kind;
    } catch (const NotSupported&) {
      continue;  // it refuses an operation of the plan
    }
  }
  return *fastest;
}

StrategyKind resolve_strategy(const Registry& registry, const std::vector<std::string>& names,
                              const Workload& workload) {
  if (names.size() == 1 && names[0] != auto_name) return registry.find(names[0]);
  const auto is_named = [&](const std::string& name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  const auto is_wanted = [&](const StrategyKind& kind) { return is_named(auto_name) || is_named(kind.name); };
  std::vector<StrategyKind> kinds = registry.kinds();
  std::erase_if(kinds, [&](const StrategyKind& kind) {
    return kind.name != registry.kinds().front().name && !is_wanted(kind);
  });
  for (StrategyKind& kind : kinds) kind.target.needs_proofs = !is_named(kind.name);
  const StrategyKind& fastest = fastest_strategy(workload, kinds, reference_for(registry, workload));
  return is_wanted(fastest) ? fastest : registry.find(names[0]);  // none can run, and the first says why
}

void require_some_strategy(const Registry& registry, const std::vector<std::string>& names,
                           const NamedCase& subject) {
  if (subject.workload->refusal({}) && registry.why_no_gpu())
    throw EnvironmentError(fmt::format("{} needs a GPU, but {}", subject.name, *registry.why_no_gpu()));
  std::exception_ptr first_reason;
  for (const std::string& name : names) {
    for (const StrategyKind& kind : name == auto_name ? registry.kinds() : std::vector{registry.find(name)}) {
      try {
        return require_runnable(kind, subject);
      } catch (const Error&) {
        if (!first_reason) first_reason = std::current_exception();
      }
    }
  }
  std::rethrow_exception(first_reason);
}

std::optional<std::string> refusal_of_first_step(const StrategyKind& kind, const Workload& workload) try {
  if (auto reason = refusal(kind, workload)) return reason;
  if (workload.describe().may_launch_itself()) Outcome::after(1, workload, kind);
  return std::nullopt;
} catch (const NotSupported& reason) {
  return reason.what();
}

StrategyKind choose_strategy(const Registry& registry, const std::vector<std::string>& names,
                             const NamedCase& subject) {
  require_some_strategy(registry, names, subject);
  StrategyKind kind = resolve_strategy(registry, names, *subject.workload);
  require_runnable(kind, subject);
  return kind;
}

}  // namespace lockstep
