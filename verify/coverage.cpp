#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/verify/suite.hpp>

namespace lockstep {
namespace {

/// Throws unless one of `names` has run on one of `cases`. `what` is what the user asked for.
void require_one(const Registry& registry, std::span<const VerifiedCase> cases,
                 const std::vector<std::string>& names, const std::string& what) {
  std::optional<std::string> of_machine;
  std::optional<std::string> of_case;
  for (const VerifiedCase& verified : cases) {
    if (any_failed(verified.audits) || any_failed(verified.strategies)) return;  // which says more
    const Workload& workload = *verified.subject.workload;
    for (std::size_t i = 0; i < verified.kinds.size(); ++i) {
      const StrategyKind& kind = verified.kinds[i];
      if (std::ranges::count(names, kind.name) == 0) continue;
      if (!verified.strategies[i].state_hash.empty()) return;
      const auto refused = workload.refusal(kind.target);
      const bool lacks_gpu = kind.name == auto_name && registry.why_no_gpu();
      if (!of_machine && ((kind.unavailable && !refused) || lacks_gpu))
        of_machine = lacks_gpu ? registry.why_no_gpu() : kind.unavailable;
      if (!of_case) of_case = refused.value_or(verified.strategies[i].detail);
    }
  }
  if (of_machine) throw EnvironmentError(fmt::format("{} has not run: {}", what, *of_machine));
  throw NotSupported(fmt::format("{} has not run: {}", what, of_case.value_or("nothing was selected")));
}

}  // namespace

void require_coverage(const Registry& registry, const Verification& verification,
                      const std::vector<std::string>& asked, bool were_named) {
  for (const std::string& name : asked)
    require_one(registry, verification.cases, registry.select({name}), "strategy '" + name + "'");
  const std::vector<std::string> names = registry.select(asked);
  if (!were_named)
    return require_one(registry, verification.cases, names, verification.cases.at(0).subject.label());
  for (const VerifiedCase& verified : verification.cases)
    require_one(registry, {&verified, 1}, names, verified.subject.label());
}

}  // namespace lockstep
