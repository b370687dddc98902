#include <lockstep/capture/record/replay.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/verify/first_plan.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {

Plan plan_of_first_step(const Registry& registry, const Workload& workload, Target target) {
  if (workload.replay() != nullptr) return workload.replay()->outline();
  target.place = Place::host;
  if (workload.refusal(target) && !registry.why_no_gpu()) target.place = Place::device;
  if (const auto reason = workload.refusal(target)) throw NotSupported(*reason);
  target.user_code = UserCode::split;
  const StrategyKind plain = plain_kind(registry, target);
  require_memory(plain, workload);
  // Each plan runs, since a workload may look at the result before it continues.
  Plan last;
  Interceptor catcher(plain, [&](const Plan& plan, Strategy& inner) { inner.submit(last = plan); });
  workload.start(catcher)->advance(1);
  return last;
}

void compile_ahead(const Registry& registry, const Workload& workload, const StrategyKind& kind) try {
  Target target = kind.target;
  target.place = Place::host;
  if (refusal(kind, workload) || workload.refusal(target)) return;
  Interceptor compiler(plain_kind(registry, target),
                       [&](const Plan& plan, Strategy& /*inner*/) { kind.compile_ahead(plan); });
  workload.start(compiler)->advance(1);
} catch (...) {
  return;
}

}  // namespace lockstep
