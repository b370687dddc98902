#include <algorithm>
#include <set>

#include <fmt/core.h>

#include <lockstep/bench/profile/findings.hpp>
#include <lockstep/bench/profile/nsys.hpp>
#include <lockstep/cli/commands.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view run_suffix = "_run.json";

fs::path run_file(const fs::path& folder, const std::string& strategy) {
  return folder / (strategy + std::string(run_suffix));
}

std::int64_t steps_of(const Options& options, const Workload& workload) {
  return options.steps != 0 ? options.steps : workload.verify_steps();
}

/// Each strategy is traced in a process of its own, which is this program's `trace` command.
std::vector<fs::path> capture(const Invocation& call) {
  const Options& options = call.options;
  if (options.cases.empty() || options.out.empty())
    throw InputError("profile needs a CASE and --out DIR, or else --from DIR");
  const NamedCase subject = call.cases().front();
  const Workload& workload = *subject.workload;
  const Registry registry = call.registry();
  const std::vector<std::string> names = call.strategy_names(registry);
  if (registry.why_no_gpu())
    throw EnvironmentError("profile needs a GPU, but " + *registry.why_no_gpu() +
                           "; --from DIR reads saved exports");
  const Nsys nsys(options.nsys);
  make_folder(options.out);

  std::vector<fs::path> runs;
  for (const std::string& name : names) {
    const StrategyKind kind = name == auto_name
                                  ? registry.find(resolve_strategy(registry, name, workload).summary)
                                  : registry.find(name);
    if (const auto reason =
            kind.target.place == Place::host ? "it does not run on the GPU" : refusal(kind, workload)) {
      call.out << fmt::format("Skipped {}: {}.\n", kind.name, *reason);
      continue;
    }
    call.err << "tracing " << kind.name << '\n';
    const fs::path& file = runs.emplace_back(fs::absolute(run_file(options.out, kind.name)));
    require_writable(file);
    fs::remove(file);
    std::vector<std::string> command{fs::read_symlink("/proc/self/exe"),
                                     "trace",
                                     "--strategy=" + kind.name,
                                     "--out=" + file.string(),
                                     "--graph-build=" + options.graph_build,
                                     fmt::format("--handles={}", options.handles),
                                     fmt::format("--device={}", registry.gpu()->index),
                                     fmt::format("--steps={}", steps_of(options, workload))};
    for (const std::string& assignment : options.overrides) command.push_back("--set=" + assignment);
    command.push_back(options.cases[0].starts_with('-') ? "./" + options.cases[0] : options.cases[0]);
    nsys.capture(command, fs::path(options.out) / kind.name);

    TracedRun run = parse_traced_run(read_text(file), file);
    StrategyKind plain = registry.find("stream");
    plain.target = kind.target;
    count_planned(workload, plain, steps_of(options, workload), run);
    write_text(file, to_json(run));
  }
  if (runs.empty()) throw NotSupported("none of these strategies can run " + subject.name + " on the GPU");
  return runs;
}

std::vector<fs::path> saved_runs(const fs::path& folder, const std::vector<std::string>& strategies) {
  std::set<fs::path> runs;
  for (const std::string& strategy : strategies) runs.insert(run_file(folder, strategy));
  if (!runs.empty()) return {runs.begin(), runs.end()};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().string().ends_with(run_suffix)) runs.insert(entry.path());
  }
  if (runs.empty())
    throw InputError(fmt::format("{} holds no profile: it has no STRATEGY{}", folder.string(), run_suffix));
  return {runs.begin(), runs.end()};
}

}  // namespace

int profile_command(const Invocation& call) {
  const Options& options = call.options;
  std::vector<Findings> all;
  for (const fs::path& file :
       options.from_folder.empty() ? capture(call) : saved_runs(options.from_folder, options.strategies)) {
    all.push_back(analyse_trace(file.parent_path(), parse_traced_run(read_text(file), file)));
  }
  for (const Findings& findings : all) {
    call.out << fmt::format("{} under {} on {}\n", findings.run.case_name, findings.run.strategy,
                            findings.run.card);
    for (const std::string& line : findings.describe()) call.out << "  " << line << '\n';
  }
  call.out << "Tracing slows each launch, so take times from bench.\n";
  if (!options.out.empty()) {
    make_folder(options.out);
    write_text(fs::path(options.out) / "findings.json", to_json(all));
  }
  return std::all_of(all.begin(), all.end(), [](const Findings& one) { return one.mismatches.empty(); })
             ? success
             : check_failed;
}

int trace_command(const Invocation& call) {
  const NamedCase subject = call.cases().front();
  const Registry registry = call.registry();
  const StrategyKind kind = choose_strategy(call, registry, subject);
  TracedRun run = trace_run(subject, kind, steps_of(call.options, *subject.workload));
  run.card = registry.processor_name(kind.target.place);
  write_text(call.options.out, to_json(run));
  return success;
}

}  // namespace lockstep::cli
