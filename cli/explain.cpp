#include <fmt/format.h>

#include <lockstep/bench/report/explanation.hpp>
#include <lockstep/bench/timing/ceilings.hpp>
#include <lockstep/capture/record/replay.hpp>
#include <lockstep/cli/case_options.hpp>
#include <lockstep/cli/record_options.hpp>
#include <lockstep/fusion/captured/advice.hpp>
#include <lockstep/io/output_file.hpp>
#include <lockstep/verify/code_reading.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep::cli {
namespace {

std::vector<std::string> advice_on_fusion(const Workload& workload, const ptx::Analysis& analysis,
                                          std::int64_t number, const Registry& registry) {
  const record::RecordedRun* recorded = workload.replay() != nullptr ? &workload.replay()->run() : nullptr;
  const ptx::Steps::Step& step =
      *std::ranges::find(analysis.steps().steps, number, &ptx::Steps::Step::number);
  std::vector<ptx::Operation> operations;
  for (std::size_t i = step.first; i < step.end; ++i) {
    const ptx::Operation& one = analysis.operations()[i];
    if (recorded != nullptr && recorded->window.guards_nothing(recorded->window.operations[i])) continue;
    operations.push_back({one.name});
    if (recorded == nullptr || !recorded->window.operations[i].site) operations.back().what = one.what;
  }
  captured::replace_transfers(operations, analysis.memory());
  const captured::Gpu gpu{recorded != nullptr ? recorded->compute_capability
                                              : registry.gpu()->compute_capability};
  return captured::advice_on({std::move(operations), analysis.steps().memory, gpu, cpu_threads()});
}

class ExplainCommand final : public Command {
 public:
  explicit ExplainCommand(CommandLine& line) {
    options_.declare_one(line, "The strategy whose kernels are read (default: stream)", false);
    line.add_output("--json", json_, "Write the explanation as JSON, which report draws");
    line.add({.names = "--bandwidth",
              .variable = &bandwidth_,
              .help = "The memory ceiling in GB/s (default: the GPU's)",
              .range = {{1e-3, 1e9}}});
    program_.declare(line);
  }

  [[nodiscard]] int run(const Context& context) const override {
    const OutputFile file{json_, FileKind::explanation};
    file.check();
    if (options_.strategies.size() > 1) throw InputError("explain reads the kernels of one strategy");
    const CaseOptions options = program_.with_recordings(context, options_);
    if (options.cases.empty() && options.recordings.empty())
      throw InputError("explain needs a CASE, or a program after --");
    const Invocation call{context, options};
    const NamedCase subject = call.cases().front();
    const Workload& workload = *subject.workload;
    const Registry registry = call.registry();
    const StrategyKind plain = kind_for(registry, subject);
    const CodeReading reading = read_code(workload, plain);
    Explanation explanation = explain(subject.label(), reading.steps, *reading.analysis);
    if (workload.describe().is_adopted())
      explanation.fusion = advice_on_fusion(workload, *reading.analysis, explanation.step, registry);
    if (bandwidth_) {
      explanation.set_bandwidth(1e9 * *bandwidth_, "as given");
    } else if (workload.replay() != nullptr) {
      explanation.set_bandwidth(workload.replay()->run());
    } else if (plain.target.place == Place::device) {
      explanation.set_bandwidth(measure_ceilings(plain_kind(registry, Place::device)).bytes_per_second,
                                "a copy on the " + registry.gpu()->name);
    }
    context.out << explanation.to_text();
    if (!json_.empty()) file.write(to_json(explanation));
    return success;
  }

 private:
  [[nodiscard]] StrategyKind kind_for(const Registry& registry, const NamedCase& subject) const {
    const Workload& workload = *subject.workload;
    Target target = registry.find(options_.strategies.empty() ? "stream" : options_.strategies[0]).target;
    if (target.fuses)
      throw InputError("explain reads kernels as they were written; graph shows what is fused");
    target = {target.grain, registry.why_no_gpu() ? Place::host : Place::device, target.processor};
    if (workload.replay() != nullptr) return {};
    if (registry.why_no_gpu() && workload.describe().may_launch_itself())
      throw EnvironmentError(fmt::format("{} needs a GPU, but {}", subject.name, *registry.why_no_gpu()));
    if (const auto reason = workload.refusal(target)) throw NotSupported(*reason);
    StrategyKind plain = plain_kind(registry, target);
    require_memory(plain, workload);
    return plain;
  }

  CaseOptions options_;
  RecordOptions program_;
  std::string json_;
  std::optional<double> bandwidth_;
};

}  // namespace

const CommandEntry explain_command{"explain",
                                   "Read a step's kernels: their arrays, bytes, dependencies and races",
                                   make_command<ExplainCommand>};

}  // namespace lockstep::cli
