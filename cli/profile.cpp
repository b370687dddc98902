// `profile`, and the hidden command `trace` that it runs under nsys for each strategy.
#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/profile/trace_folder.hpp>
#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/cli/case_options.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/output_file.hpp>

namespace lockstep::cli {
namespace {

struct TracedSteps {
  std::int64_t steps = 0;

  void declare(CommandLine& line) {
    line.add({.names = "--steps",
              .variable = &steps,
              .help = "The steps to trace (default: as many as verify takes)",
              .range = {{1, 1'000'000}}});
  }
  [[nodiscard]] std::int64_t of(const Workload& workload) const {
    const Description description = workload.describe();
    if (steps > description.steps && description.is_adopted())
      throw InputError(
          fmt::format("--steps {} is more than {} = {}", steps, description.steps_key, description.steps));
    return steps != 0 ? steps : description.verify_steps;
  }
};

class ProfileCommand final : public Command {
 public:
  explicit ProfileCommand(CommandLine& line) {
    options_.declare_one(line, "The strategies (default: all)", false);
    line.add_output("--out", out_, "The folder for traces, exports and findings.json", "DIR");
    line.add({.names = "--from",
              .variable = &from_,
              .help = "Analyse the exports in this folder; it needs no GPU",
              .value_name = "DIR",
              .excludes = "CASE"});
    line.add({"--nsys", &nsys_, "The nsys to run", "FILE"});
    steps_.declare(line);
  }

  [[nodiscard]] int run(const Context& context) const override {
    const OutputFile file{out_.empty() ? "" : std::filesystem::path(out_) / "findings.json",
                          FileKind::findings};
    if (std::filesystem::is_directory(out_)) file.check();
    const std::vector<Findings> all = from_.empty() ? analyse_folder(out_, capture({context, options_}))
                                                    : analyse_folder(from_, options_.strategies);
    for (const Findings& findings : all) {
      context.out << fmt::format("{} under {} on {}\n", findings.run.case_name, findings.run.strategy,
                                 findings.run.card);
      for (const std::string& line : findings.describe()) context.out << "  " << line << '\n';
    }
    context.out << "Tracing slows each launch, so take times from bench.\n";
    if (!out_.empty()) make_folder(out_);
    file.write(to_json(all));
    return std::all_of(all.begin(), all.end(), [](const Findings& one) { return one.mismatches.empty(); })
               ? success
               : check_failed;
  }

 private:
  /// Returns the names of the strategies that were traced.
  [[nodiscard]] std::vector<std::string> capture(const Invocation& call) const {
    if (options_.cases.empty() || out_.empty())
      throw InputError("profile needs a CASE and --out DIR, or else --from DIR");
    const NamedCase subject = call.cases().front();
    const Workload& workload = *subject.workload;
    const Registry registry = call.registry();
    const std::vector<std::string> names = registry.select(options_.strategies);
    if (registry.why_no_gpu())
      throw EnvironmentError("profile needs a GPU, but " + *registry.why_no_gpu() +
                             "; --from DIR reads saved exports");
    const Nsys nsys(nsys_);
    make_folder(out_);

    std::vector<std::string> traced;
    for (const std::string& name : names) {
      const StrategyKind kind = resolve_strategy(registry, {name}, workload);
      if (const auto reason = kind.target.place == Place::host ? "it does not run on the GPU"
                                                               : refusal_of_first_step(kind, workload)) {
        call.out << fmt::format("Skipped {}: {}.\n", kind.name, *reason);
        continue;
      }
      call.note("tracing " + kind.name);
      const std::int64_t steps = steps_.of(workload);
      trace_into(out_, nsys, registry, kind, workload, steps, [&](const std::filesystem::path& file) {
        return trace_command_line(call.program, kind.name, registry.gpu()->index, steps, file);
      });
      traced.push_back(kind.name);
    }
    if (traced.empty())
      throw NotSupported("none of these strategies can run " + subject.name + " on the GPU");
    return traced;
  }

  [[nodiscard]] std::vector<std::string> trace_command_line(const Program& program,
                                                            const std::string& strategy, int device,
                                                            std::int64_t steps,
                                                            const std::filesystem::path& file) const {
    std::vector<std::string> words = program.own_command();
    words.insert(words.end(),
                 {trace_command.name, "--strategy=" + strategy, "--out=" + file.string(),
                  "--graph-build=" + options_.graph_build, fmt::format("--handles={}", options_.handles),
                  fmt::format("--device={}", device), fmt::format("--steps={}", steps)});
    for (const std::string& assignment : options_.overrides) words.push_back("--set=" + assignment);
    words.push_back(options_.cases[0].starts_with('-') ? "./" + options_.cases[0] : options_.cases[0]);
    return words;
  }

  CaseOptions options_;
  TracedSteps steps_;
  std::string out_, from_, nsys_;
};

class TraceCommand final : public Command {
 public:
  explicit TraceCommand(CommandLine& line) {
    options_.declare_one(line);
    line.add_output("--out", out_, "The counters", "FILE", true);
    steps_.declare(line);
  }

  [[nodiscard]] int run(const Context& context) const override {
    const Invocation call{context, options_};
    const NamedCase subject = call.cases().front();
    const Registry registry = call.registry();
    const StrategyKind kind = choose_strategy(registry, registry.select(options_.strategies), subject);
    TracedRun traced = trace_run(subject, kind, steps_.of(*subject.workload));
    traced.card = registry.processor_name(kind.target.place);
    OutputFile{out_, FileKind::traced_run}.write(to_json(traced));
    return success;
  }

 private:
  CaseOptions options_;
  TracedSteps steps_;
  std::string out_;
};

}  // namespace

const CommandEntry profile_command{"profile",
                                   "Trace strategies with Nsight Systems, and say what limits each",
                                   make_command<ProfileCommand>};
const CommandEntry trace_command{"trace", nullptr, make_command<TraceCommand>};

}  // namespace lockstep::cli
