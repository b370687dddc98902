#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <lockstep/cli/case_options.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/run/stop_signals.hpp>

namespace lockstep::cli {

void DeviceOptions::declare(CommandLine& line, bool or_all) {
  line.add(
      {.names = "--device",
       .variable = &device,
       .help = or_all ? "The GPU to use (default: 0), or all: each in turn" : "The GPU to use (default: 0)",
       .value_name = "N",
       .choices = or_all ? std::vector<std::string>{"all"} : std::vector<std::string>(),
       .range = {{0, 1023}}});
  line.add({"--require-gpu", &require_gpu, "Exit 3 if no GPU can be used"});
}

std::optional<int> DeviceOptions::index() const {
  if (device.empty() || all()) return std::nullopt;
  const double number = std::strtod(device.c_str(), nullptr);
  if (number != std::trunc(number))
    throw InputError(fmt::format("--device {} must be a whole number", device));
  return static_cast<int>(number);
}

void CaseOptions::declare_settings(CommandLine& line, const char* strategy_names, const char* strategy_help) {
  line.add({"--set", &overrides, "Change a key of the case", "KEY=VALUE"});
  line.add({.names = strategy_names,
            .variable = &strategies,
            .help = strategy_help,
            .value_name = "NAME",
            .commas = true});
  line.add({.names = "--graph-build",
            .variable = &graph_build,
            .help = "Build graphs node by node (the default) or by stream capture",
            .choices = {"nodes", "capture"}});
  line.add({.names = "--handles",
            .variable = &handles,
            .help = "The number of cuSOLVER handles, and so the most calls in flight (default: 2)",
            .range = {{1, 64}}});
}

void CaseOptions::declare_many(CommandLine& line, bool or_all_devices) {
  line.add({.names = "CASE",
            .variable = &cases,
            .help = "The cases (default: the program's own benchmarks)",
            .file = Option::File::input});
  declare_settings(line, "--strategies",
                   "The strategies, separated by commas; gpu means all GPU strategies (default: all)");
  declare_axes(line, false);
  gpu.declare(line, or_all_devices);
}

void CaseOptions::declare_one(CommandLine& line, const char* strategy_help, bool required) {
  line.add({.names = "CASE",
            .variable = &cases,
            .help = "The case",
            .file = Option::File::input,
            .required = required,
            .values = 1});
  declare_settings(line, "--strategy,--strategies", strategy_help);
  gpu.declare(line);
}

void CaseOptions::declare_axes(CommandLine& line, bool required) {
  line.add({.names = "--axis",
            .variable = &axes,
            .help = "Take the case at each of these values",
            .value_name = "KEY=A,B,C",
            .required = required});
}

void CaseOptions::declare_halo(CommandLine& line) {
  line.add({.names = "--halo",
            .variable = &halo,
            .help = "Under mpirun, how GPUs exchange halos (default: mpi)",
            .choices = {"mpi", "nccl"}});
}

Registry Invocation::registry() const {
  const std::optional<int> device = options.gpu.index();
  Registry registry(
      team != nullptr ? team->device() : device.value_or(0),
      {options.graph_build == "capture" ? GraphBuild::capture : GraphBuild::nodes, options.handles});
  if ((options.gpu.require_gpu || device) && registry.why_no_gpu()) {
    throw EnvironmentError(fmt::format("{} needs a GPU, but {}",
                                       options.gpu.require_gpu ? "--require-gpu" : "--device",
                                       *registry.why_no_gpu()));
  }
  int index = 0;
  for (StrategyKind& kind : registry.kinds()) {
    if (team != nullptr) kind.options.team_index = index++;
    if (program.adjust) program.adjust(kind);
  }
  return registry;
}

std::vector<NamedCase> Invocation::cases() const {
  const Ranks& ranks = team != nullptr ? team->world() : Ranks::alone();
  const std::vector<std::string> names = options.cases.empty() ? catalog.default_cases(ranks) : options.cases;
  if (names.empty())
    throw InputError("this program has no case: give one to run_main, or in Python to lockstep.main");
  const auto load = [&](const Ranks& over) {
    return catalog.load_all(names, options.overrides, options.axes, over);
  };
  std::vector<NamedCase> own = load(ranks);
  for (std::size_t i = 0; !options.recordings.empty() && i < own.size(); ++i)
    own[i].name = options.recordings[i * names.size() / own.size()].first;
  if (team == nullptr || !ranks.leads()) return own;
  return lead(*team, std::move(own),
              team->job().has_reference_run ? load(Ranks::alone()) : std::vector<NamedCase>());
}

int run_on_ranks(const Context& context, const CaseOptions& options, const TeamJob& job,
                 const std::function<int(const Invocation&)>& body) {
  if (launched_ranks() == 1) return body({context, options});
  const std::optional<int> device = options.gpu.index();
  const std::unique_ptr<World> world = World::join();
  const auto report = [&](const std::string& message) {
    context.err << "lockstep: " + message + "\n" << std::flush;
  };
  Team team(*world, RankResources::claim(*world, device), job, report);
  const Invocation call{context, options, &team};

  int status = success;
  bool followed = false;
  try {
    if (options.halo == "nccl") team.use_nccl();
    if (!world->leads()) {
      std::optional<StopSignals> signals;  // a run stops when any rank is asked to
      if (!job.out.empty()) signals.emplace();
      return follow(
          team, [&] { return call.cases(); }, [&] { return call.registry().kinds(); });
    }
    followed = true;
    status = body(call);
  } catch (...) {
    const Failure failure = failure_of(std::current_exception());
    if (world->leads()) report(failure.message);
    status = failure.status;
  }
  // A launcher kills the rest when one rank exits with an error, so all is printed first.
  context.out.flush();
  context.err.flush();
  if (followed) team.broadcast({.verb = Request::Verb::exit, .number = status}, [] {});
  return status;
}

}  // namespace lockstep::cli
