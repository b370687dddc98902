// The options that several commands share, and the cases and strategies that they select.
#pragma once

#include <lockstep/cli/command.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/run/ranks/team.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep::cli {

struct DeviceOptions {
  std::string device;  ///< an index, "all", or empty
  bool require_gpu = false;

  void declare(CommandLine& line, bool or_all = false);
  [[nodiscard]] bool all() const { return device == "all"; }
  /// Throws `InputError` if it is not a whole number.
  [[nodiscard]] std::optional<int> index() const;
};

struct CaseOptions {
  std::vector<std::string> cases;
  std::vector<std::string> overrides;
  std::vector<std::string> axes;
  std::vector<std::string> strategies;
  std::string graph_build = "nodes";
  int handles = StrategyOptions().handles;
  std::string halo = "mpi";
  DeviceOptions gpu;
  /// If the cases are recordings that have just been made, the name and the file of each.
  std::vector<std::pair<std::string, std::shared_ptr<const NamelessFile>>> recordings{};

  /// Any number of cases, with axes.
  void declare_many(CommandLine& line, bool or_all_devices = false);
  void declare_one(CommandLine& line, const char* strategy_help = "The strategy (default: auto)",
                   bool required = true);
  void declare_axes(CommandLine& line, bool required);
  /// For a command that splits a grid over the ranks of mpirun.
  void declare_halo(CommandLine& line);

 private:
  void declare_settings(CommandLine& line, const char* strategy_names, const char* strategy_help);
};

/// A command at work on its cases.
struct Invocation : Context {
  const CaseOptions& options;
  const Team* team = nullptr;  ///< under mpirun

  /// Throws `EnvironmentError` if the options demand a GPU and there is none.
  [[nodiscard]] Registry registry() const;
  /// The cases that were named, or else the default ones, at each point of the axes. All are checked. Under
  /// mpirun, rank 0 gets workloads that stand for all ranks, and the others get their shares.
  [[nodiscard]] std::vector<NamedCase> cases() const;
};

/// Calls `body`. Under mpirun only rank 0 does, the other ranks follow it, and all return its exit status.
int run_on_ranks(const Context& context, const CaseOptions& options, const TeamJob& job,
                 const std::function<int(const Invocation&)>& body);

}  // namespace lockstep::cli
