#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/cli/case_options.hpp>
#include <lockstep/core/dot.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/fusion/describe.hpp>
#include <lockstep/fusion/gpu_code.hpp>
#include <lockstep/fusion/host_tiles.hpp>
#include <lockstep/verify/first_plan.hpp>

namespace lockstep::cli {
namespace {

Plan stages_of(const Segment& step, const Target& target, const Registry& registry) {
  if (target.place == Place::host) return fusion::describe(fusion::program_for_cpu(step, 1).stages);
  const fusion::Gpu gpu{registry.gpu() ? registry.gpu()->compute_capability : 0,
                        target.processor.shared_bytes};
  return fusion::describe(fusion::schedule_for_gpu(step, gpu));
}

class GraphCommand final : public Command {
 public:
  explicit GraphCommand(CommandLine& line) {
    options_.declare_one(line, "The strategy whose plan is drawn (default: cpu)");
  }

  [[nodiscard]] int run(const Context& context) const override {
    const Invocation call{context, options_};
    const NamedCase subject = call.cases().front();
    const Registry registry = call.registry();
    if (options_.strategies.size() > 1) throw InputError("graph draws the plan of one strategy");
    const Target target =
        options_.strategies.empty()
            ? Target()
            : resolve_strategy(registry, {options_.strategies[0]}, *subject.workload).target;
    const Plan plan = plan_of_first_step(registry, *subject.workload, target);
    context.out << to_dot(target.fuses ? stages_of(merge({&plan, 1}), target, registry) : plan, subject.name);
    return success;
  }

 private:
  CaseOptions options_;
};

}  // namespace

const CommandEntry graph_command{"graph", "Print the plan of one step as Graphviz DOT",
                                 make_command<GraphCommand>};

}  // namespace lockstep::cli
