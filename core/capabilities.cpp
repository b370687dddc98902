#include <lockstep/core/capabilities.hpp>
#include <lockstep/core/error.hpp>

namespace lockstep {
namespace {

const SpansRanks* on_all_ranks(const StrategyKind& kind, const Workload& workload) {
  return kind.options.team_index ? workload.as<SpansRanks>() : nullptr;
}

}  // namespace

std::optional<std::string> refusal(const StrategyKind& kind, const Workload& workload) {
  if (kind.unavailable) return kind.unavailable;
  if (kind.only_calls && !workload.describe().may_be_calls)
    return "the workload is not made of independent calls";
  if (kind.target.foreign_code == ForeignCode::relaunched && !workload.describe().has_foreign_code)
    return "the workload has no launch code of a user's to bypass";
  const SpansRanks* ranks = on_all_ranks(kind, workload);
  return ranks != nullptr ? ranks->refusal_on_ranks(kind) : workload.refusal(kind.target);
}

void require_memory(const StrategyKind& kind, const Workload& workload) {
  if (const SpansRanks* ranks = on_all_ranks(kind, workload)) return ranks->require_memory_on_ranks(kind);
  if (const auto* model = workload.as<HasMemoryModel>()) model->require_memory(kind.target);
}

bool fits_in_memory(const StrategyKind& kind, const Workload& workload) {
  try {
    require_memory(kind, workload);
    return true;
  } catch (const EnvironmentError&) {
    return false;
  }
}

void release_caches(const Workload& workload) {
  if (const auto* caches = workload.as<HasCaches>()) caches->release_caches();
}

void survey_for(const StrategyKind& kind, const Workload& workload) {
  const auto* foreign = workload.as<HasForeignCode>();
  if (foreign != nullptr && kind.target.place == Place::device &&
      kind.target.foreign_code != ForeignCode::unexamined)
    static_cast<void>(foreign->survey());
}

std::vector<AccuracyCheck> accuracy_checks_of(const Workload& workload) {
  const auto* checks = workload.as<HasAccuracyChecks>();
  return checks != nullptr ? checks->accuracy_checks() : std::vector<AccuracyCheck>();
}

std::vector<std::string> warnings_of(const Workload& workload) {
  const auto* source = workload.as<HasWarnings>();
  return source != nullptr ? source->warnings() : std::vector<std::string>();
}

}  // namespace lockstep
