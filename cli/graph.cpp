#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/cli/case_options.hpp>
#include <lockstep/core/dot.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/verify/first_plan.hpp>

namespace lockstep::cli {
namespace {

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
    const Target target = options_.strategies.empty()
                              ? Target()
                              : resolve_strategy(registry, options_.strategies[0], *subject.workload).target;
    context.out << to_dot(plan_of_first_step(registry, *subject.workload, target), subject.name);
    return success;
  }

 private:
  CaseOptions options_;
};

}  // namespace

const CommandEntry graph_command{"graph", "Print the plan of one step as Graphviz DOT",
                                 make_command<GraphCommand>};

}  // namespace lockstep::cli
