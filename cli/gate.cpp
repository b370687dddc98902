// `gate`, and the hidden command with which it starts each program.
#include <fmt/format.h>

#include <lockstep/bench/gate/gate.hpp>
#include <lockstep/bench/gate/recordings.hpp>
#include <lockstep/bench/gate/worker.hpp>
#include <lockstep/capture/record/replay.hpp>
#include <lockstep/cli/checks.hpp>
#include <lockstep/cli/verdict_options.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/output_file.hpp>
#include <lockstep/run/stop_signals.hpp>

namespace lockstep::cli {
namespace {

class GateCommand final : public Command {
 public:
  explicit GateCommand(CommandLine& line) {
    line.add({.names = "BASE_PROGRAM",
              .variable = &programs_[base_role],
              .help = "The build or the recording to compare with",
              .file = Option::File::input,
              .required = true});
    line.add({.names = "HEAD_PROGRAM",
              .variable = &programs_[head_role],
              .help = "The one to judge",
              .file = Option::File::input,
              .required = true});
    options_.declare_many(line, true);
    hashes_.declare(line);
    rows_.declare(line);
    line.add_output("--out", out_, "Write head's times and the comparison as JSON, for report");
    line.add({.names = "--seconds",
              .variable = &seconds_,
              .help = "The time for each case, after which open rows stay inconclusive (default: 24, and at "
                      "least 60 in all)",
              .range = {{0, 86'400}}});
    line.add({.names = "--timeout",
              .variable = &timeout_,
              .help = "The seconds after which a silent program counts as hung (default: 300)",
              .range = {{0.1, 86'400}}});
    line.add(
        {.names = "--base-dir",
         .variable = &base_folder_,
         .help = "The folder in which base starts, and so finds its case and data files (default: this one)",
         .value_name = "DIR"});
    verdict_.declare(line);
  }

  [[nodiscard]] int run(const Context& context) const override {
    if (launched_ranks() > 1) throw InputError("gate compares two single processes; run it without mpirun");
    rows_.check();
    if (!std::filesystem::is_directory(base_folder_))
      throw InputError("--base-dir " + base_folder_ + " is not a folder");
    const StopSignals signals;
    if (!options_.gpu.all()) return gate(context, options_.gpu.device, out_, verdict_);
    // With no device, the first turn says why. A failure outranks an undecided run.
    int status = success;
    for (int index = 0; index < std::max<int>(static_cast<int>(visible_devices().size()), 1); ++index) {
      VerdictOptions verdict = verdict_;
      for (std::string* file : {&verdict.markdown, &verdict.junit, &verdict.csv, &verdict.inconclusive})
        *file = file_for_device(*file, index);
      context.out << fmt::format("Device {}\n\n", index);
      const int one = gate(context, std::to_string(index), file_for_device(out_, index), verdict);
      if (one != success && status != check_failed) status = one;
    }
    return status;
  }

 private:
  [[nodiscard]] int gate(const Context& context, const std::string& device, const std::string& out,
                         const VerdictOptions& files) const {
    CheckReports reports("gate", "", files.junit);
    return reports.guard([&] { return decide(context, device, out, files, reports); });
  }

  [[nodiscard]] int decide(const Context& context, const std::string& device, const std::string& out,
                           const VerdictOptions& files, CheckReports& reports) const {
    files.require_files_writable();
    const OutputFile file{out, FileKind::results};
    file.check();
    GateOptions options = files.gate_options();
    options.across_gpus = false;
    const GateRequest request{
        programs_,
        {options_.cases, options_.overrides, options_.axes, options_.strategies, options_.graph_build,
         options_.handles, device, options_.gpu.require_gpu, hashes_.file},
        options,
        rows_.caches,
        rows_.file,
        seconds_,
        timeout_,
        [&](const std::string& line) { context.note(line); },
        {base_folder_, "."},
        [] {
          if (StopSignals::received() != 0) throw Interrupted("stopped, with both programs");
        },
        context.program.relaunch.size() > 1 ? context.program.relaunch[0] : ""};
    for (const std::string& program : programs_) {
      if (program.ends_with(".rec")) open_to_read(program);  // which says why it cannot
    }
    GateOutcome outcome = is_recording(programs_[base_role]) || is_recording(programs_[head_role])
                              ? gate_recordings(context, request)
                              : run_gate(request);
    const GateVerdict verdict(outcome.changes, options, outcome.method);
    context.out << verdict.to_text();
    files.write_files(verdict, reports);
    outcome.head.gate = {outcome.base_commit, verdict.summary, options.threshold, outcome.changes};
    if (!out.empty()) file.write(to_json(outcome.head));
    if (!verdict.passed()) return check_failed;
    return verdict.inconclusive.empty() ? success : bad_environment;
  }

  [[nodiscard]] GateOutcome gate_recordings(const Context& context, GateRequest request) const {
    if (!options_.cases.empty() || !options_.axes.empty() || !options_.strategies.empty() ||
        !rows_.file.empty())
      throw InputError(
          "two recordings are one case, and the gate chooses how to replay it: leave out CASE, --axis, "
          "--strategies and --rows");
    const auto load = [&](Role role) {
      if (!is_recording(programs_[role]))
        throw InputError(programs_[role] +
                         " is not a recording; the gate compares two programs, or two recordings");
      return context.catalog.load(std::filesystem::absolute(programs_[role]), options_.overrides);
    };
    const NamedCase base = load(base_role), head = load(head_role);
    request.replayer = context.program.own_command();
    return run_gate_on_recordings(request,
                                  {head.name, base.workload->replay()->run(), head.workload->replay()->run(),
                                   head.workload->describe().has_tolerance});
  }

  std::array<std::string, 2> programs_;
  CaseOptions options_;
  HashOptions hashes_;
  RowOptions rows_;
  VerdictOptions verdict_;
  std::string out_;
  std::string base_folder_ = ".";
  std::optional<double> seconds_;
  double timeout_ = 300;
};

class GateWorkerCommand final : public Command {
 public:
  explicit GateWorkerCommand(CommandLine& /*line*/) {}

  [[nodiscard]] int run(const Context& context) const override {
    const auto load = [&](const GateJob& job) {
      const CaseOptions options{job.cases,       job.overrides, job.axes, job.strategies,
                                job.graph_build, job.handles,   "mpi",    {job.device, job.require_gpu}};
      const Invocation call{context, options};
      return LoadedJob{call.registry(), call.cases(), HashOptions{job.hash_file}.load(context.catalog),
                       context.program.commit};
    };
    serve_gate(load, [](const std::exception_ptr& thrown) {
      const Failure failure = failure_of(thrown);
      return std::pair(failure.status, failure.message);
    });
    return success;
  }
};

}  // namespace

const CommandEntry gate_command{
    "gate", "Fail if one build is slower than another, or its bits differ; they take turns",
    make_command<GateCommand>};
const CommandEntry gate_worker_command{gate_worker_command_name, nullptr, make_command<GateWorkerCommand>};

}  // namespace lockstep::cli
