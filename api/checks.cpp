#include <list>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/api/checks.hpp>
#include <lockstep/api/program_of.hpp>
#include <lockstep/bench/timing/results.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {
namespace {

/// Checks that have failed for the same reason share a line.
std::string failure_in(const std::vector<Check>& checks) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> names;
  for (const Check& check : checks) {
    if (check.status == Check::Status::failed)
      names[{word_of(check.verdict), check.detail}].push_back(check.name);
  }
  std::string lines;
  for (const auto& [cause, same] : names)
    lines += fmt::format("{} ({}): {}\n", cause.first, fmt::join(same, ", "), cause.second);
  return lines;
}

CheckRecord record_of(const Check& check) {
  using Status = CheckRecord::Status;
  return {check.name,
          check.kind == Check::Kind::strategy,
          check.status == Check::Status::passed   ? Status::passed
          : check.status == Check::Status::failed ? Status::failed
                                                  : Status::skipped,
          word_of(check.verdict),
          check.detail,
          check.state_hash};
}

CheckReport run_checks(const Definition& definition, bool times, std::vector<std::string> arguments) {
  const TemporaryFolder folder;
  const std::string file = folder.path() / "results.json";
  arguments.insert(arguments.begin(),
                   {times ? "bench" : "verify", definition.name, times ? "--out" : "--json", file});
  if (const int device = current_device_index();
      device != 0 && std::ranges::count(arguments, "--device") == 0)
    arguments.insert(arguments.end(), {"--device", std::to_string(device)});
  std::ostringstream out, err;
  const int status = cli::run(std::move(arguments), out, err, program_of({definition}));
  const std::string errors = err.str();
  const std::string message = trimmed(errors.substr(
      errors.rfind("lockstep: ") != std::string::npos ? errors.rfind("lockstep: ") + std::strlen("lockstep: ")
                                                      : 0));
  if (status == bad_input) throw InputError(message);
  if (status == bad_environment) throw EnvironmentError(message);

  Results results;
  if (std::filesystem::exists(file))
    results = times ? parse_results(read_text(file), file) : Results{.checks = parse_checks(read_text(file))};
  CheckReport report{.text = out.str(), .failure = failure_in(results.checks)};
  if (report.passed() && (status != success || results.checks.empty()))
    report.failure = message.empty() ? "nothing was checked" : message;
  std::ranges::transform(results.checks, std::back_inserter(report.checks), record_of);
  for (const Row& row : results.rows)
    report.rows.push_back({row.strategy, 1e6 * row.time.median, row.time.relative_error,
                           1e6 * row.submit_seconds, row.launches, row.steps});
  std::ranges::sort(report.rows, {}, &BenchRecord::us_per_step);
  return report;
}

}  // namespace

CheckReport verify(const Definition& definition, const std::vector<std::string>& arguments) {
  return run_checks(definition, false, arguments);
}
CheckReport verify(const Adopted& program, const std::vector<std::string>& arguments) {
  return verify(definition_of(program), arguments);
}
CheckReport bench(const Definition& definition, const std::vector<std::string>& arguments) {
  return run_checks(definition, true, arguments);
}
CheckReport bench(const Adopted& program, const std::vector<std::string>& arguments) {
  return bench(definition_of(program), arguments);
}

std::optional<std::string> why_no_gpu() { return try_select_device(current_device_index()); }

std::vector<TimedStrategy> timed_strategies(const Definition& definition) {
  const CheckReport report = verify(definition);
  if (!report.passed()) return {{definition.name, trimmed(report.failure)}};

  // A library keeps its benchmarks until CUDA has shut down, so this is never destroyed.
  static auto& cases = *new std::list<NamedCase>;
  const Workload* workload =
      cases
          .emplace_back(
              adopt::with_definitions({}, {definition}, program_of({}).float_flags).load(definition.name))
          .workload.get();
  // The steps of a user's solver may differ in cost, so every strategy takes the same ones.
  const std::int64_t steps = std::min<std::int64_t>(definition.steps, 1000);
  std::vector<TimedStrategy> timed;
  for (const CheckRecord& check : report.checks) {
    if (!check.is_strategy || check.status != CheckRecord::Status::passed) continue;
    const auto start = [workload, steps, name = check.name]() -> TimedStrategy::Sampler {
      const auto trial = std::make_shared<Trial>(*workload, Registry(current_device_index()).find(name));
      trial->measure(steps);  // builds its graphs
      return [trial, steps] {
        const Sample sample = trial->measure(steps);
        return std::pair(sample.steps, sample.seconds);
      };
    };
    timed.push_back({definition.name + "/" + check.name, "", start});
  }
  return timed;
}

std::vector<TimedStrategy> timed_strategies(const Adopted& program) {
  return timed_strategies(definition_of(program));
}

}  // namespace lockstep
