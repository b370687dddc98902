#include <lockstep/cli/commands.hpp>
#include <lockstep/core/dot.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/forwarding_strategy.hpp>

namespace lockstep::cli {
namespace {

/// Keeps the last plan. It runs each, since a workload may look at the result before it goes on.
class PlanCatcher final : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;
  void submit(const Plan& plan) override {
    last = plan;
    ForwardingStrategy::submit(plan);
  }

  Plan last;
};

}  // namespace

int graph_command(const Invocation& call) {
  const NamedCase subject = call.cases().front();
  const Registry registry = call.registry();
  if (call.options.strategies.size() > 1) throw InputError("graph draws the plan of one strategy");
  // The plan has the same form at either place, so only device-only code needs a GPU to be drawn.
  Target target = call.options.strategies.empty()
                      ? Target()
                      : resolve_strategy(registry, call.options.strategies[0], *subject.workload).target;
  target.place = Place::host;
  if (subject.workload->refusal(target) && !registry.why_no_gpu()) target.place = Place::device;
  if (const auto reason = subject.workload->refusal(target)) throw NotSupported(*reason);
  subject.workload->require_memory(target);
  PlanCatcher catcher(registry.find(target.place == Place::host ? "cpu" : "stream").factory(target));
  subject.workload->start(catcher)->advance(1);
  call.out << to_dot(catcher.last, subject.name);
  return success;
}

}  // namespace lockstep::cli
