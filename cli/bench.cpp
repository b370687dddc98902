#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/report/advice.hpp>
#include <lockstep/bench/report/step_advice.hpp>
#include <lockstep/bench/report/summary.hpp>
#include <lockstep/bench/timing/suite.hpp>
#include <lockstep/capture/record/replay.hpp>
#include <lockstep/cli/checks.hpp>
#include <lockstep/cli/record_options.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/output_file.hpp>
#include <lockstep/verify/suite.hpp>

namespace lockstep::cli {
namespace {

/// Adds it to the results too. A recording with a failed check gets none.
std::string advise_on_recording(const Registry& registry, const VerifiedCase& verified,
                                const std::string& group, Results& results) {
  const auto has_failed = [&](const Check& check) {
    return check.status == Check::Status::failed && check.subject == group;
  };
  if (!verified.expected || std::ranges::any_of(results.checks, has_failed)) return "";
  const Workload& workload = *verified.subject.workload;
  const ReplayCosts costs = measure_replay_costs(registry, workload);
  const record::RecordedRun& run = workload.replay()->run();
  results.figures[group + "/own_us"] = 1e6 * run.step_seconds;
  if (costs.without_waits) results.figures[group + "/no_waits_us"] = 1e6 * *costs.without_waits;
  return to_text(results.advice.emplace_back(advice_on(group, run, results, costs)));
}

class BenchCommand final : public Command {
 public:
  explicit BenchCommand(CommandLine& line) {
    options_.declare_many(line, true);
    options_.declare_halo(line);
    hashes_.declare(line);
    line.add_output("--out", out_, "Write Google Benchmark JSON");
    line.add({.names = "--seconds",
              .variable = &seconds_,
              .help = "The time limit for the repetitions of each case (default: 1.5)",
              .range = {{0, 86'400}}});
    rows_.declare(line);
    program_.declare(line);
  }

  [[nodiscard]] int run(const Context& context) const override {
    rows_.check();
    if (!program_.command.empty()) OutputFile{out_, FileKind::results}.check();  // before the program runs
    return run_on_ranks(context, program_.with_recordings(context, options_), {.has_reference_run = true},
                        [&](const Invocation& call) {
                          if (call.team != nullptr) require_options_for_ranks();
                          return options_.gpu.all() ? bench_each_device(call)
                                                    : bench(call, call.registry(), out_);
                        });
  }

 private:
  void require_options_for_ranks() const {
    if (options_.gpu.all())
      throw InputError(
          "--device all takes each GPU in turn; several ranks take one each, without the option");
    if (std::count(rows_.caches.begin(), rows_.caches.end(), "cold") > 0)
      throw InputError("--cache cold needs one process: it cannot clear the caches of other ranks");
  }

  /// With no GPU, the first iteration reports why.
  [[nodiscard]] int bench_each_device(const Invocation& all) const {
    int status = success;
    for (int index = 0; index < std::max<int>(static_cast<int>(visible_devices().size()), 1); ++index) {
      CaseOptions options = all.options;
      options.gpu.device = std::to_string(index);
      const Invocation call{all, options};
      const Registry registry = call.registry();
      call.out << fmt::format("Device {}: {}\n\n", index, current_device().name);
      status = std::max(status, bench(call, registry, file_for_device(out_, index)));
    }
    return status;
  }

  [[nodiscard]] int bench(const Invocation& call, const Registry& registry, const std::string& out) const {
    const RowSelection selection(registry.select(options_.strategies),
                                 rows_.file.empty() ? std::nullopt : std::optional(read_text(rows_.file)));
    const OutputFile file{out, FileKind::results};
    file.check();
    std::vector<NamedCase> cases = call.cases();
    std::erase_if(cases, [&](const NamedCase& subject) { return !selection.has_any(subject); });
    if (cases.empty()) throw InputError(rows_.file + " names no row of these cases");
    Verification verification = verify_cases(
        registry, cases,
        verify_request(call, registry, hashes_.load(call.catalog), VerifyRequest::Depth::short_runs));
    if (!any_failed(verification.checks()))
      require_coverage(registry, verification, options_.strategies, !call.options.cases.empty());

    BenchSuite suite(registry, selection, seconds_, blank_results(registry, call.program.commit));
    Results& results = suite.results();
    results.checks = verification.checks();
    if (call.team != nullptr)
      results.facts["ranks"] = fmt::format("{} ranks by {}", call.team->world().count(), options_.halo);
    std::string advice;
    for (VerifiedCase& verified : verification.cases) {
      const NamedCase& subject = verified.subject;
      call.note("timing " + subject.label());
      for (const std::string& cache : rows_.caches) {
        suite.time(verified, cache == "cold");
        const std::string group = Row{subject.name, "", subject.point, cache == "cold"}.group();
        const Description description = subject.workload->describe();
        call.out << format_group(results, group, description.size, verified.strategies);
        if (subject.workload->replay() != nullptr) {
          if (cache == "warm") advice += advise_on_recording(registry, verified, group, results);
        } else if (description.is_users()) {
          advice += format_advice(results, group);
          if (description.is_adopted() && verified.expected && cache == rows_.caches.back())
            advice += graphs_needed(*subject.workload->recording());
        }
      }
      if (rows_.file.empty()) call.out << format_graph_costs(suite.time_sample_graphs(*subject.workload));
      verified.expected.reset();
      subject.workload->release_caches();
    }
    for (const auto& [place, at] : suite.ceilings()) {
      call.out << fmt::format("Ceilings of {}: copy {}/s, {:.3g} FP64 FMAs/s, empty launch {:.2g} us.\n",
                              registry.processor_name(place), in_bytes(at.bytes_per_second),
                              at.fmas_per_second, 1e6 * at.launch_seconds);
    }
    call.out << format_checks(results.checks, SkipDetail::brief) << advice;
    if (!out.empty()) file.write(to_json(results));
    return any_failed(results.checks) ? check_failed : success;
  }

  CaseOptions options_;
  RecordOptions program_;
  HashOptions hashes_;
  RowOptions rows_;
  std::string out_;
  double seconds_ = 1.5;
};

}  // namespace

const CommandEntry bench_command{"bench", "Verify, then time every strategy", make_command<BenchCommand>};

}  // namespace lockstep::cli
