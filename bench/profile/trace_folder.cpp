#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/profile/trace_folder.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/io/output_file.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {
namespace {

constexpr std::string_view run_suffix = "_run.json";

std::filesystem::path traced_run_file(const std::filesystem::path& folder, const std::string& strategy) {
  return folder / (strategy + std::string(run_suffix));
}

std::vector<std::string> traced_strategies(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(run_suffix)) names.push_back(name.substr(0, name.size() - run_suffix.size()));
  }
  if (names.empty())
    throw InputError(
        fmt::format("{} holds no profile: it has no STRATEGY{}; name a folder that profile --out wrote",
                    folder.string(), run_suffix));
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace

void trace_into(const std::filesystem::path& folder, const Nsys& nsys, const Registry& registry,
                const StrategyKind& kind, const Workload& workload, std::int64_t steps,
                const std::function<std::vector<std::string>(const std::filesystem::path&)>& command) {
  const std::filesystem::path file = std::filesystem::absolute(traced_run_file(folder, kind.name));
  const OutputFile output{file, FileKind::traced_run};
  output.check();
  const Claim traces({folder / (kind.name + ".nsys-rep"), FileKind::traced_run, IfExists::resume}, 0);
  std::filesystem::remove(file);
  nsys.capture(command(file), folder / kind.name);

  TracedRun run = parse_traced_run(read_text(file), file);
  count_planned(workload, plain_kind(registry, kind.target), steps, run);
  output.write(to_json(run));
}

std::vector<Findings> analyse_folder(const std::filesystem::path& folder,
                                     std::vector<std::string> strategies) {
  if (strategies.empty()) strategies = traced_strategies(folder);
  std::vector<Findings> all;
  for (const std::string& strategy : strategies) {
    const std::filesystem::path file = traced_run_file(folder, strategy);
    all.push_back(analyse_trace(folder, parse_traced_run(read_text(file), file)));
  }
  return all;
}

}  // namespace lockstep
