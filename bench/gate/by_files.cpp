#include <algorithm>

#include <fmt/format.h>

#include <lockstep/bench/gate/by_files.hpp>
#include <lockstep/bench/gate/side.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep {
namespace {

std::vector<std::string> bench_command_line(const GateRequest& request, Role role, const std::string& out) {
  constexpr double default_seconds_of_bench = 1.5;
  const GateJob& job = request.job;
  std::vector<std::string> words{
      request.programs.at(role),
      "bench",
      "--out=" + out,
      "--graph-build=" + job.graph_build,
      fmt::format("--handles={}", job.handles),
      fmt::format("--seconds={}",
                  std::min(request.seconds.value_or(default_seconds_of_bench), default_seconds_of_bench))};
  for (const auto& [flag, values] : {std::pair{"--set=", &job.overrides},
                                     {"--axis=", &job.axes},
                                     {"--strategies=", &job.strategies},
                                     {"--cache=", &request.caches}}) {
    for (const std::string& value : *values) words.push_back(flag + value);
  }
  if (!job.device.empty()) words.push_back("--device=" + job.device);
  if (job.require_gpu) words.emplace_back("--require-gpu");
  if (role == head_role && !job.hash_file.empty()) words.push_back("--hashes=" + job.hash_file);
  if (!request.rows_file.empty()) words.push_back("--rows=" + request.rows_file);
  for (const std::string& name : job.cases) words.push_back(name.starts_with('-') ? "./" + name : name);
  return words;
}

/// A failed check exits 1 and is in the file. It fails the gate for head, and is tolerated for base, as it
/// may be what head fixes.
Results run_bench(const GateRequest& request, Role role) {
  const TemporaryFolder folder;
  const std::string out = folder.path() / "bench.json";
  request.note("running bench of " + name_of(request, role));
  const ChildProcess process(bench_command_line(request, role, out));
  const auto end = process.wait(request.timeout);
  if (!end)
    fail_side(request, role,
              fmt::format("hung: its bench did not end within --timeout {:g} s", request.timeout),
              process.last_output());
  if (end->status == 2 || end->status == 3) {
    const std::string message = fmt::format("{}: {}", name_of(request, role), process.last_output());
    if (end->status == 2) throw InputError(message);
    throw EnvironmentError(message);
  }
  if (end->signal != 0 || end->status > 1 || !std::filesystem::exists(out))
    fail_side(request, role, end->describe() + " while it ran bench", process.last_output());
  try {
    return parse_results(read_text(out), name_of(request, role));
  } catch (const InputError& error) {
    throw EnvironmentError(error.what());  // it timed nothing
  }
}

/// Rows that were read from a file have no samples, and cannot be written without one.
Results with_median_samples(Results results) {
  for (Row& row : results.rows) {
    const auto steps = static_cast<double>(row.steps);
    row.samples = {{row.steps, row.time.median * steps, row.submit_seconds * steps}};
  }
  return results;
}

}  // namespace

GateOutcome compare_by_files(const GateRequest& request, Role too_old) {
  std::array<std::vector<Results>, 2> runs;
  for (const Role role : {base_role, head_role, head_role, base_role})
    runs[role].push_back(run_bench(request, role));
  GateOutcome outcome{
      pool(runs[base_role]),
      with_median_samples(pool(runs[head_role])),
      {},
      fmt::format("The programs could not take turns, as {} does not speak protocol {}. So each ran bench "
                  "twice and their files were compared, which leaves more rows inconclusive.",
                  name_of(request, too_old), gate_protocol)};
  outcome.changes = compare(outcome.base, outcome.head, request.options);
  return outcome;
}

}  // namespace lockstep
