#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/timing/auto.hpp>
#include <lockstep/bench/timing/choice.hpp>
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

}  // namespace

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
  const StrategyKind& fastest = fastest_strategy(workload, kinds);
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
