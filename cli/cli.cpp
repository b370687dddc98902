#include <algorithm>
#include <csignal>
#include <iostream>

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <malloc.h>

#include <lockstep/bench/gate/compare.hpp>
#include <lockstep/cli/commands.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/resources.hpp>
#include <lockstep/run/ranks/team.hpp>
#include <lockstep/solver/custom/workload.hpp>

namespace lockstep::cli {
namespace {

class Parser {
 public:
  Parser() {
    app.set_version_flag("--version",
                         std::string("lockstep ") + build_info().version + " (" + build_info().commit + ")");
    app.footer(
        "CASE is a TOML file or the name of a built-in case.\n"
        "Exit status: 0 success, 1 a check failed, 2 bad input, 3 the environment.");
    app.require_subcommand(0, 1);
    on_device(add(app, "list", "Show the cases, strategies and devices", list_command))
        ->add_flag("--json", options.json, "Print JSON");
    add_verify();
    add_bench();
    add_runs();
    add_compare();
    CLI::App* report = add(app, "report", "Draw results and profiles on one HTML page", report_command);
    report->add_option("RESULT.json", options.files, "Files of bench, and findings.json of profile")
        ->required();
    add_file(report, "--out", options.out, "The page")->required();
    add_profile();
    for_one_case(add(app, "graph", "Print the plan of one step as Graphviz DOT", graph_command),
                 "Whose plan (default: cpu)");
    add_analysis();
  }

  CLI::App app{
      "Runs one solver under many launch strategies, checks that all give the same bits, and times them.",
      "lockstep"};
  Options options;
  Command chosen = nullptr;
  std::vector<Command> splitting;  ///< the commands that share a grid between the ranks of mpirun

 private:
  CLI::App* add(CLI::App& parent, const char* name, const char* description, Command command) {
    return parent.add_subcommand(name, description)->callback([this, command] { chosen = command; });
  }

  CLI::App* add_splitting(const char* name, const char* description, Command command) {
    splitting.push_back(command);
    CLI::App* sub = add(app, name, description, command);
    sub->add_option("--halo", options.halo, "Under mpirun, how GPUs exchange halos (default: mpi)")
        ->check(CLI::IsMember({"mpi", "nccl"}));
    return sub;
  }

  static CLI::Option* add_file(CLI::App* sub, const char* flag, std::string& file, const char* help,
                               const char* type = "FILE") {
    return sub->add_option(flag, file, help)->type_name(type);
  }

  static CLI::Option* add_list(CLI::App* sub, const char* flag, std::vector<std::string>& list,
                               const char* help, const char* type) {
    return sub->add_option(flag, list, help)->type_name(type)->allow_extra_args(false);
  }

  /// Unlike CLI::Range, it refuses NaN.
  static CLI::Validator between(double low, double high) {
    return {[=](const std::string& text) {
              double value = 0;
              return CLI::detail::lexical_cast(text, value) && value >= low && value <= high
                         ? ""
                         : fmt::format("{} must be a number from {} to {}", text, low, high);
            },
            ""};
  }

  CLI::App* on_device(CLI::App* sub, bool or_all = false) {
    const auto choose = [this](const std::string& text) {
      options.all_devices = text == "all";
      if (!options.all_devices) options.device = std::stoi(text);
    };
    const CLI::Validator index = CLI::Range(0, 1023);
    sub->add_option_function<std::string>(
           "--device", choose,
           or_all ? "The GPU to use (default: 0), or all: each in turn" : "The GPU to use (default: 0)")
        ->check(or_all ? index | CLI::IsMember({"all"}) : index);
    sub->add_flag("--require-gpu", options.require_gpu, "Exit 3 if no GPU can be used");
    return sub;
  }

  void add_case_options(CLI::App* sub, const char* strategy_flags, const char* strategy_help) {
    sub->add_option("--set", options.overrides, "Change a key of the case")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    sub->add_option("--graph-build", options.graph_build,
                    "Build graphs node by node (the default) or by stream capture")
        ->check(CLI::IsMember({"nodes", "capture"}));
    sub->add_option("--handles", options.handles,
                    "The cuSOLVER handles, and so the most calls in flight (default: 2)")
        ->check(CLI::Range(1, 64));
    sub->add_option(strategy_flags, options.strategies, strategy_help)
        ->type_name("NAME")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  CLI::App* for_cases(CLI::App* sub) {
    sub->add_option("CASE", options.cases, "The cases (default: the built-in benchmarks)");
    add_case_options(sub, "--strategies",
                     "The strategies, with commas between; gpu is all that use one (default: all)");
    add_file(sub, "--hashes", options.hash_file,
             "The hash file (default: profiles/hashes.json, or the built-in copy)");
    add_axes(sub);
    return sub;
  }

  CLI::App* for_one_case(CLI::App* sub, const char* strategy_help = "The strategy (default: auto)",
                         bool required = true) {
    sub->add_option_function<std::string>(
           "CASE", [this](const std::string& one) { options.cases = {one}; }, "The case")
        ->required(required);
    add_case_options(sub, "--strategy,--strategies", strategy_help);
    return on_device(sub);
  }

  CLI::Option* add_axes(CLI::App* sub) {
    return add_list(sub, "--axis", options.axes, "Take the case at each of these values", "KEY=A,B,C");
  }

  void add_verify() {
    CLI::App* sub = on_device(for_cases(
        add_splitting("verify", "Compare every strategy with cpu, bit for bit; check hashes and accuracy",
                      verify_command)));
    add_file(sub, "--json", options.json_file, "Write the checks as JSON");
    add_file(sub, "--junit", options.junit_file, "Write the checks as JUnit XML");
    sub->add_flag("--record", options.record, "Write the state hashes to the hash file");
  }

  void add_bench() {
    CLI::App* sub =
        on_device(for_cases(add_splitting("bench", "Verify, then time every strategy", bench_command)), true);
    add_file(sub, "--out", options.out, "Write Google Benchmark JSON");
    sub->add_option("--seconds", options.seconds,
                    "The time limit for the repetitions of each case (default: 1.5)")
        ->check(between(0, 86'400));
    add_list(sub, "--cache", options.caches, "The state of the last-level cache (default: warm)", "warm,cold")
        ->delimiter(',')
        ->check(CLI::IsMember({"warm", "cold"}).description(""));
    add_file(sub, "--rows", options.rows_file,
             "Time only the rows that this file of compare --inconclusive names");
  }

  void add_runs() {
    CLI::App* run = for_one_case(add_splitting("run", "Run one case into an HDF5 file", run_command));
    add_file(run, "--out", options.out, "The run file", "FILE.h5")->required();
    CLI::Option* resume =
        run->add_flag("--resume", options.resume, "Go on from the file's checkpoint, if it exists");
    run->add_flag("--force", options.force, "Replace the file, if it exists")->excludes(resume);

    CLI::App* sweep = for_one_case(add(app, "sweep", "Run a case at each point of some axes", sweep_command));
    add_axes(sweep)->required();
    add_file(sweep, "--out", options.out, "The folder for the run files and their index", "DIR")->required();
    add_file(sweep, "--shard", options.shard, "Take every Nth point, from the Ith", "I/N");
  }

  void add_compare() {
    CLI::App* sub =
        add(app, "compare", "Fail if a result of bench is slower than an older one, or has other bits",
            compare_command);
    sub->add_option("FILE", options.files,
                    "OLD.json NEW.json; further pairs are more runs of the same two builds")
        ->required();
    sub->add_option("--threshold", options.threshold, "The slowdown that is let pass (default: 5)")
        ->type_name("PERCENT")
        ->check(between(0, 1e6));
    add_list(sub, "--allow", options.allowed, "Waive these faults", "NAME")
        ->delimiter(',')
        ->check(CLI::IsMember(waivable_faults));
    sub->add_flag("--across-cards", options.across_gpus,
                  "Compare ratios to stream, which files from different cards need");
    add_file(sub, "--markdown", options.markdown_file, "Write the comparison as Markdown");
    add_file(sub, "--junit", options.junit_file, "Write it as JUnit XML");
    add_file(sub, "--csv", options.csv_file, "Write it as CSV");
    add_file(sub, "--inconclusive", options.inconclusive_file,
             "Write the names of the inconclusive rows, for bench --rows");
  }

  void add_profile() {
    CLI::App* profile = for_one_case(
        add(app, "profile", "Trace strategies with Nsight Systems, and say what binds each", profile_command),
        "The strategies (default: all)", false);
    add_file(profile, "--out", options.out, "The folder for traces, exports and findings.json", "DIR");
    add_file(profile, "--from", options.from_folder, "Analyse the exports in this folder; it needs no GPU",
             "DIR")
        ->excludes("CASE");
    add_file(profile, "--nsys", options.nsys, "The nsys to run");
    CLI::App* trace =
        for_one_case(add(app, "trace", "What profile runs under nsys", trace_command)->group(""));
    add_file(trace, "--out", options.out, "The counters")->required();
    for (CLI::App* sub : {profile, trace})
      sub->add_option("--steps", options.steps, "The steps to trace (default: those of verify)")
          ->check(CLI::Range(1, 1'000'000));
  }

  void add_probe_options(CLI::App* sub, bool needs_mode, const char* probe_help) {
    sub->add_option("--mode", options.mode, needs_mode ? "The mode" : "The mode (default: all)")
        ->type_name("L,M")
        ->delimiter(',')
        ->expected(2)
        ->allow_extra_args(false)
        ->required(needs_mode);
    sub->add_option_function<double>(
           "--probe", [this](double r_star) { options.probe = r_star; }, probe_help)
        ->type_name("R");
  }

  void add_analysis() {
    CLI::App* analyze = app.add_subcommand("analyze", "Fit a probe's waveform, or measure convergence")
                            ->require_subcommand(1);
    CLI::App* ringdown = add(*analyze, "ringdown", "Fit damped sinusoids", ringdown_command);
    CLI::App* tail = add(*analyze, "tail", "Fit a power of t", tail_command);
    CLI::App* convergence =
        for_one_case(add(*analyze, "convergence", "Run a case at three resolutions", convergence_command));
    for (CLI::App* sub : {ringdown, tail}) {
      sub->add_option("FILE.h5", options.files, "A run file, or the folder of a sweep")
          ->required()
          ->expected(1);
      sub->add_option("--from", options.from, "The start of the window")->type_name("T")->required();
      sub->add_option("--to", options.to, "Its end")->type_name("T")->required();
    }
    ringdown->add_option("--terms", options.terms, "The most sinusoids (default: 12)")
        ->check(CLI::Range(1, 40));
    for (CLI::App* sub : {ringdown, tail, convergence}) {
      add_probe_options(sub, sub != convergence, "The r* of the probe (default: the first)");
      sub->add_flag("--json", options.json, "Print JSON");
      add_file(sub, "--csv", options.csv_file, "Write the table as CSV");
      add_file(sub, "--plot", options.plot_file, "Draw it", "FILE.svg");
    }

    CLI::App* csv = add(app, "export", "Write the probes of a run as CSV", export_command);
    csv->add_option("FILE.h5", options.files, "The run file")->required()->expected(1);
    add_probe_options(csv, false, "The r* of the probe (default: all)");
    add_file(csv, "--out", options.out, "The CSV file (default: standard output)");
    csv->add_flag("--force", options.force, "Replace the file, if it exists");
  }
};

void require_outputs_apart(const Options& options) {
  std::vector<std::string> inputs = options.files;
  inputs.insert(inputs.end(), options.cases.begin(), options.cases.end());
  for (const std::string& output : {options.out, options.json_file, options.junit_file, options.markdown_file,
                                    options.csv_file, options.inconclusive_file, options.plot_file}) {
    for (const std::string& input : inputs) {
      std::error_code absent;
      if (std::filesystem::is_regular_file(output, absent) &&
          std::filesystem::equivalent(output, input, absent))
        throw InputError(output + " is also an input; write to another file");
    }
  }
}

int start_on_ranks(const Parser& parser, const Invocation& call) {
  if (std::count(parser.splitting.begin(), parser.splitting.end(), parser.chosen) > 0)
    return run_on_ranks(call, parser.chosen);
  const bool whole_sweep = parser.chosen == sweep_command && call.options.shard == Options().shard;
  return whole_sweep ? sweep_on_ranks(call) : parser.chosen(call);
}

int dispatch(std::vector<std::string> arguments, std::ostream& out, std::ostream& err,
             const Program& program) {
  for (const Definition& definition : program.definitions) custom::check_definition(definition);
  Parser parser;
  if (!program.definitions.empty()) parser.app.name(program_invocation_short_name);
  try {
    std::reverse(arguments.begin(), arguments.end());  // as CLI11 wants them
    parser.app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return parser.app.exit(error, out, err) == 0 ? success : bad_input;
  }
  if (parser.chosen == nullptr) {
    err << parser.app.help();
    return bad_input;
  }
  require_outputs_apart(parser.options);
  const Invocation call{parser.options, out, err, program};
  const int status = launched_ranks() > 1 ? start_on_ranks(parser, call) : parser.chosen(call);
  if (!out.flush()) throw EnvironmentError("cannot write to standard output");
  return status;
}

}  // namespace

int run(std::vector<std::string> arguments, std::ostream& out, std::ostream& err, const Program& program) {
  try {
    return dispatch(std::move(arguments), out, err, program);
  } catch (const std::exception&) {
    const Failure failure = failure_of(std::current_exception());
    err << "lockstep: " + failure.message + "\n";
    return failure.status;
  }
}

int run_process(int argc, char** argv, const Program& program) {
#ifdef __GLIBC__
  // States are made and dropped again and again. Fresh pages cost more than the copies into them, so keep the
  // old.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past a quota is reported
  return run({argv + 1, argv + argc}, std::cout, std::cerr, program);
}

}  // namespace lockstep::cli
