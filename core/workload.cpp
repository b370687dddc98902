#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep {
namespace {

const SpansRanks* on_all_ranks(const StrategyKind& kind, const Workload& workload) {
  return kind.options.team_index ? dynamic_cast<const SpansRanks*>(&workload) : nullptr;
}

}  // namespace

std::optional<std::string> refusal(const StrategyKind& kind, const Workload& workload) {
  if (kind.unavailable) return kind.unavailable;
  if (kind.only_calls && !workload.describe().may_be_calls)
    return "the workload is not made of independent calls";
  if (kind.target.user_code == UserCode::relaunched && !workload.describe().may_launch_itself())
    return "the workload has no launch code of a user's to bypass";
  if (kind.target.derives_edges && !workload.describe().is_adopted())
    return "the ranges of a plan already give only the edges that it needs";
  const SpansRanks* ranks = on_all_ranks(kind, workload);
  return ranks != nullptr ? ranks->refusal_on_ranks(kind) : workload.refusal(kind.target);
}

void require_memory(const StrategyKind& kind, const Workload& workload) {
  if (const SpansRanks* ranks = on_all_ranks(kind, workload)) return ranks->require_memory_on_ranks(kind);
  workload.require_memory(kind.target);
}

bool fits_in_memory(const StrategyKind& kind, const Workload& workload) {
  try {
    require_memory(kind, workload);
    return true;
  } catch (const EnvironmentError&) {
    return false;
  }
}

void record_for(const StrategyKind& kind, const Workload& workload) {
  if (kind.target.place == Place::device && kind.target.user_code != UserCode::unexamined)
    static_cast<void>(workload.recording());
}

std::string Workload::summarize(const Checkpoint& last) const { return counted(last.step, "step"); }

std::optional<std::string> Workload::refusal(const Target& target) const {
  if (target.grain == Grain::fine) return std::nullopt;
  return "the workload has no fused kernels";
}

}  // namespace lockstep
