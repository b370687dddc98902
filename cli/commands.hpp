// The commands, and what they share.
#pragma once

#include <filesystem>
#include <optional>
#include <ostream>

#include <lockstep/cli/cli.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/verify/check.hpp>

namespace lockstep::cli {

struct Options {
  std::vector<std::string> cases;
  std::vector<std::string> overrides;
  std::vector<std::string> strategies;
  std::vector<std::string> axes;
  std::vector<std::string> files;
  std::optional<int> device;
  bool all_devices = false;
  bool require_gpu = false;
  std::string graph_build = "nodes";
  int handles = Target().handles;
  std::string halo = "mpi";

  std::string out;
  std::string json_file;
  std::string junit_file;
  std::string hash_file;
  bool json = false;
  bool record = false;
  bool resume = false;
  bool force = false;

  // bench
  double seconds = 1.5;
  std::vector<std::string> caches{"warm"};
  std::string rows_file;
  // compare
  double threshold = 5;
  std::vector<std::string> allowed;
  bool across_gpus = false;
  std::string markdown_file;
  std::string csv_file;
  std::string inconclusive_file;
  // profile
  std::string from_folder;
  std::string nsys;
  std::int64_t steps = 0;
  // analyze and export
  std::vector<int> mode;
  std::optional<double> probe;
  double from = 0, to = 0;
  int terms = 12;
  std::string plot_file;
  // sweep
  std::string shard = "1/1";
};

class Team;

struct Invocation {
  const Options& options;
  std::ostream& out;
  std::ostream& err;
  const Program& program;
  const Team* team = nullptr;  ///< under mpirun

  /// Throws `EnvironmentError` if the options demand a GPU and there is none.
  [[nodiscard]] Registry registry() const;
  /// The cases that were named, or else the default ones, at each point of the axes. All are checked. Under
  /// mpirun, rank 0 gets workloads that stand for all ranks, and the others get their shares.
  [[nodiscard]] std::vector<NamedCase> cases() const;
  /// Throws for an unknown name. Without the option, every strategy but `auto`; "gpu" stands for those that
  /// run on one.
  [[nodiscard]] std::vector<std::string> strategy_names(const Registry& registry) const;
};

using Command = int (*)(const Invocation&);

/// What an exception means to the user.
struct Failure {
  int status;
  std::string message;
};
Failure failure_of(const std::exception_ptr& thrown);

inline constexpr const char* auto_name = "auto";

/// `auto` becomes the strategy that it picks for the workload, under its own name.
StrategyKind resolve_strategy(const Registry& registry, const std::string& name, const Workload& workload);

/// Throws, with the reason of the first, if none of the named strategies can run the case. It runs nothing.
void require_some_strategy(const Invocation& call, const Registry& registry, const NamedCase& subject);
/// With several names on the command line, or none, `auto` chooses. Throws if the choice cannot run the case.
StrategyKind choose_strategy(const Invocation& call, const Registry& registry, const NamedCase& subject);
/// Warns, then runs the whole case into `file` with a progress bar, and prints a line that sums it up.
void run_case(const Invocation& call, const Registry& registry, const NamedCase& subject,
              const std::filesystem::path& file, bool resume);

int list_command(const Invocation& call);
int verify_command(const Invocation& call);
int bench_command(const Invocation& call);
int run_command(const Invocation& call);
int graph_command(const Invocation& call);
int compare_command(const Invocation& call);
int report_command(const Invocation& call);
int profile_command(const Invocation& call);
int trace_command(const Invocation& call);
int ringdown_command(const Invocation& call);
int tail_command(const Invocation& call);
int convergence_command(const Invocation& call);
int export_command(const Invocation& call);
int sweep_command(const Invocation& call);

}  // namespace lockstep::cli
