#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/timing/checked_choice.hpp>
#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep {
namespace {

using Note = std::function<void(const std::string&)>;

bool has_name(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

Place place_of(const Registry& registry, const std::vector<std::string>& names, const Workload& workload) {
  const bool may_use_gpu = std::ranges::any_of(names, [&](const std::string& name) {
    return name == auto_name || registry.find(name).target.place == Place::device;
  });
  return may_use_gpu && !refusal(plain_kind(registry, Place::device), workload) ? Place::device : Place::host;
}

/// The CPU would take far longer than the run, so a user's solver is compared with `stream` on a GPU.
void require_agreement(const Registry& registry, const NamedCase& subject, StrategyKind kind,
                       const std::string& captures, const Note& note) {
  const auto* reducible = subject.workload->as<HasReducedCase>();
  const std::shared_ptr<const Workload> workload =
      reducible != nullptr ? reducible->reduced(HasReducedCase::Keeping::kernels) : subject.workload;
  const bool on_cpu = reducible != nullptr && workload->describe().portable();
  const StrategyKind reference = plain_kind(registry, on_cpu ? Place::host : kind.target.place);
  kind.options.team_index.reset();
  if (kind.name == reference.name || (reducible != nullptr && refusal(kind, *workload))) return;

  const ShortRun expected(*workload, reference);
  std::optional<Difference> difference;
  try {
    difference = first_difference(expected.outcome, ShortRun(*workload, kind).outcome);
  } catch (const NotSupported& reason) {
    throw NotSupported(
        fmt::format("strategy '{}' cannot run {}: {}", kind.name, subject.name, reason.what()));
  }
  const std::string steps =
      counted(expected.steps, "step") + (reducible != nullptr ? " of a reduced case" : "");
  if (!difference)
    return note(fmt::format("{} agrees with {} for {}{}", kind.name, reference.name, steps,
                            captures.empty() ? "" : " (" + captures + ")"));
  if (!first_difference(expected.outcome, ShortRun(*workload, reference).outcome))
    throw CheckError(fmt::format("after {}, {} differs from {} at {}; verify tells more", steps, kind.name,
                                 reference.name, difference->describe()));
  note(
      fmt::format("warning: {} could not be checked, since two runs under {} differ; if the solver sums with "
                  "atomics, give it a tolerance",
                  kind.name, reference.name));
}

/// Each check takes steps. That moves a host variable for good, unless `build` makes it anew.
void require_own_host_state(const StrategyKind& plain, const NamedCase& subject) {
  const Workload& workload = *subject.workload;
  const auto* foreign = workload.as<HasForeignCode>();
  if (foreign == nullptr || plain.target.place != Place::device || workload.as<HasAdoptedStep>() != nullptr ||
      !foreign->survey().has_host_state)
    return;
  if (const auto difference =
          first_difference(ShortRun(workload, plain).outcome, ShortRun(workload, plain).outcome))
    throw CheckError(
        fmt::format("{} cannot be run: a launch operation reads a host variable that changes, and two runs "
                    "differ at {}; create that variable in build, so that each run has its own",
                    subject.label(), difference->describe()));
}

}  // namespace

StrategyKind choose_checked_strategy(const Registry& registry, std::vector<std::string> names,
                                     const NamedCase& subject, const Note& note) {
  require_some_strategy(registry, names, subject);
  const StrategyKind plain = plain_kind(registry, place_of(registry, names, *subject.workload));
  const bool is_built_in = subject.workload->as<HasReducedCase>() != nullptr;
  const Audit audit =
      audit_case(registry, subject,
                 is_built_in ? std::vector{Place::host, Place::device} : std::vector{plain.target.place});
  if (audit.fault) {
    if (audit.fault->harm == Finding::Harm::always ||
        !(has_name(names, auto_name) || has_name(names, plain.name)))
      throw CheckError(
          fmt::format("{} cannot be run{}: {}", subject.label(),
                      audit.fault->harm == Finding::Harm::always ? "" : " except with " + plain.name,
                      audit.fault->detail));
    names = {plain.name};
  }
  for (const Check& check : audit.checks) {
    if (check.is_warning() || check.status == Check::Status::failed) note("warning: " + check.detail);
  }
  require_own_host_state(plain, subject);
  StrategyKind kind = choose_strategy(registry, names, subject);
  require_agreement(registry, subject, kind, audit.captures, note);
  return kind;
}

}  // namespace lockstep
