// A folder of traces: for each strategy, the exports of nsys and STRATEGY_run.json.
#pragma once

#include <lockstep/bench/profile/findings.hpp>
#include <lockstep/bench/profile/nsys.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {

/// Traces one strategy into `folder`, in a process of its own. `command(file)` starts that process, which
/// must take `steps` steps with `trace_run` and write the result to `file`.
void trace_into(const std::filesystem::path& folder, const Nsys& nsys, const Registry& registry,
                const StrategyKind& kind, const Workload& workload, std::int64_t steps,
                const std::function<std::vector<std::string>(const std::filesystem::path&)>& command);

/// The findings for these strategies; with none named, for all that the folder holds.
std::vector<Findings> analyse_folder(const std::filesystem::path& folder,
                                     std::vector<std::string> strategies);

}  // namespace lockstep
