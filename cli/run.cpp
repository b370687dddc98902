#include <fmt/format.h>

#include <lockstep/bench/timing/choice.hpp>
#include <lockstep/cli/progress.hpp>
#include <lockstep/cli/run.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/run/resume.hpp>
#include <lockstep/run/stop_signals.hpp>

namespace lockstep::cli {
namespace {

class RunCommand final : public Command {
 public:
  explicit RunCommand(CommandLine& line) {
    options_.declare_one(line);
    options_.declare_halo(line);
    line.add_output("--out", out_, "The run file", "FILE.h5", true);
    line.add({"--resume", &resume_, "Continue from the file's checkpoint, if it exists"});
    line.add({.names = "--force",
              .variable = &force_,
              .help = "Replace the file, if it exists",
              .excludes = "--resume"});
  }

  [[nodiscard]] int run(const Context& context) const override {
    if (out_.empty()) throw InputError("--out needs the name of a file");
    const IfExists if_exists = resume_ ? IfExists::resume : force_ ? IfExists::force : IfExists::refuse;
    return run_on_ranks(
        context, options_, {.out = out_, .if_exists = if_exists}, [&](const Invocation& call) {
          const NamedCase subject = call.cases().front();
          // The recorder checks again under its lock. Checking early avoids timing strategies
          // for a run that would then be refused.
          run_output(*subject.workload, out_, if_exists).check();
          if (resume_ && std::filesystem::exists(out_)) check_resumable(*subject.workload, out_);
          const StopSignals signals;
          try {
            run_case(call, call.registry(), subject, out_, if_exists);
          } catch (const CannotResume& reason) {
            throw InputError(std::string(reason.what()) + "; --force starts again from step 0");
          }
          return success;
        });
  }

 private:
  CaseOptions options_;
  std::string out_;
  bool resume_ = false, force_ = false;
};

}  // namespace

void run_case(const Invocation& call, const Registry& registry, const NamedCase& subject,
              const std::filesystem::path& file, IfExists if_exists) {
  const Stopwatch watch;
  const Workload& workload = *subject.workload;
  if (workload.replay() != nullptr)
    throw InputError(subject.name +
                     " is a recording, which holds only some of a program's steps; verify or bench it, and "
                     "run the program itself");
  const auto candidates = registry.select(
      call.options.strategies.empty() ? std::vector<std::string>{auto_name} : call.options.strategies);
  const StrategyKind kind = choose_checked_strategy(registry, candidates, subject,
                                                    [&](const std::string& line) { call.note(line); });
  for (const std::string& warning : workload.warnings()) call.note("warning: " + warning);
  RunRequest request{file, if_exists, kind.name, registry.processor_name(kind.target.place)};
  call.note(fmt::format("running {} ({}) with {} on {}{}", subject.label(), workload.describe().size,
                        kind.name, request.device,
                        registry.why_no_gpu() && (candidates.size() > 1 || candidates[0] == auto_name)
                            ? ", since " + *registry.why_no_gpu()
                            : ""));
  std::string summary;
  {
    Progress progress(call.err, is_terminal(call.err));
    request.progress = [&](double fraction, std::int64_t steps) {
      progress.show(fraction, steps);
      return StopSignals::received() == 0;
    };
    request.note = [&](const std::string& line) { call.note(line); };
    summary = record_run(workload, *kind.make(), request);
  }
  call.out << fmt::format("{}: {} ({:.2f} s)\n", file.string(), summary, watch.seconds());
}

const CommandEntry run_command{"run", "Run one case into an HDF5 file", make_command<RunCommand>};

}  // namespace lockstep::cli
