#include <algorithm>

#include <fmt/core.h>

#include <lockstep/bench/timing/auto.hpp>
#include <lockstep/cli/commands.hpp>
#include <lockstep/cli/progress.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {
namespace {

void check_output(const Options& options, const Workload& workload) {
  require_writable(options.out);
  if (!std::filesystem::exists(options.out) || options.force) return;
  if (!options.resume)
    throw InputError(options.out + " exists; --resume goes on from it, and --force replaces it");
  workload.check_resumable(options.out);
}

StrategyKind named_or_fastest(const Invocation& call, const Registry& registry, const Workload& workload) {
  const std::vector<std::string> names = call.strategy_names(registry);
  if (names.size() == 1 && names[0] != auto_name) return registry.find(names[0]);
  const bool any = std::find(names.begin(), names.end(), auto_name) != names.end();
  std::vector<StrategyKind> kinds = registry.kinds();
  std::erase_if(kinds, [&](const StrategyKind& kind) {
    return !any && kind.name != registry.kinds().front().name &&
           std::find(names.begin(), names.end(), kind.name) == names.end();
  });
  const StrategyKind& fastest = fastest_strategy(workload, kinds);
  const bool asked_for = any || std::find(names.begin(), names.end(), fastest.name) != names.end();
  return asked_for ? fastest : registry.find(names[0]);  // none can run, and the first says why
}

void require_runnable(const StrategyKind& kind, const NamedCase& subject) {
  const Workload& workload = *subject.workload;
  if (kind.unavailable)
    throw EnvironmentError(fmt::format("strategy '{}' is unavailable: {}", kind.name, *kind.unavailable));
  if (const auto reason = refusal(kind, workload))
    throw NotSupported(fmt::format("strategy '{}' cannot run {}: {}", kind.name, subject.name, *reason));
  workload.require_memory(kind.target);
}

}  // namespace

void require_some_strategy(const Invocation& call, const Registry& registry, const NamedCase& subject) {
  if (subject.workload->refusal({}) && registry.why_no_gpu())
    throw EnvironmentError(fmt::format("{} needs a GPU, but {}", subject.name, *registry.why_no_gpu()));
  std::exception_ptr first_reason;
  for (const std::string& name : call.strategy_names(registry)) {
    for (const StrategyKind& kind : name == auto_name ? registry.kinds() : std::vector{registry.find(name)}) {
      try {
        return require_runnable(kind, subject);
      } catch (const Error&) {
        if (!first_reason) first_reason = std::current_exception();
      }
    }
  }
  std::rethrow_exception(first_reason);
}

StrategyKind choose_strategy(const Invocation& call, const Registry& registry, const NamedCase& subject) {
  require_some_strategy(call, registry, subject);
  StrategyKind kind = named_or_fastest(call, registry, *subject.workload);
  require_runnable(kind, subject);
  return kind;
}

void run_case(const Invocation& call, const Registry& registry, const NamedCase& subject,
              const std::filesystem::path& file, bool resume) {
  const Stopwatch watch;
  const Workload& workload = *subject.workload;
  const StrategyKind kind = choose_strategy(call, registry, subject);
  for (const std::string& warning : workload.warnings()) call.err << "warning: " << warning << '\n';
  RunRequest request{file, resume, kind.name, registry.processor_name(kind.target.place)};
  call.err << fmt::format("running {} ({}) with {} on {}{}\n", subject.label(), workload.size(), kind.name,
                          request.device, registry.why_no_gpu() ? ", since " + *registry.why_no_gpu() : "");
  std::string summary;
  {
    Progress progress(call.err, is_terminal(call.err));
    request.progress = [&](double share, std::int64_t steps) {
      progress.show(share, steps);
      return StopSignals::received() == 0;
    };
    summary = workload.run_to_file(*kind.make(), request);
  }
  call.out << fmt::format("{}: {} ({:.2f} s)\n", file.string(), summary, watch.seconds());
}

int run_command(const Invocation& call) {
  const NamedCase subject = call.cases().front();
  check_output(call.options, *subject.workload);
  const StopSignals signals;
  const Registry registry = call.registry();

  run_case(call, registry, subject, call.options.out, call.options.resume);
  return success;
}

}  // namespace lockstep::cli
