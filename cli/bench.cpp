#include <algorithm>
#include <set>
#include <sstream>

#include <fmt/core.h>

#include <lockstep/bench/report/table.hpp>
#include <lockstep/bench/timing/timing.hpp>
#include <lockstep/cli/built_in/launch_costs.hpp>
#include <lockstep/cli/verification.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/resources.hpp>
#include <lockstep/core/support/host.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/run/ranks/team.hpp>

namespace lockstep::cli {
namespace {

std::string cuda_version(int version) {
  return version == 0 ? "none" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// The rows that --rows names; all, without it.
class Selection {
 public:
  explicit Selection(const std::string& file) : all_(file.empty()) {
    std::istringstream lines(all_ ? "" : read_text(file));
    for (std::string name; std::getline(lines, name);) names_.insert(name);
  }

  [[nodiscard]] bool has(const NamedCase& subject, const std::string& strategy, bool cold) const {
    return all_ || names_.contains(Row{subject.name, strategy, subject.point, cold}.name());
  }

 private:
  bool all_;
  std::set<std::string> names_;
};

/// Speed-ups are over `stream`, or else over the first strategy that was timed.
const Row* baseline_of(const Results& results, const std::string& group, const Verified& verified) {
  const Row* baseline = results.find(group, "stream");
  for (const StrategyKind& kind : verified.kinds) {
    if (baseline == nullptr) baseline = results.find(group, kind.name);
  }
  return baseline;
}

void print_group(std::ostream& out, const Results& results, const Verified& verified, bool cold) {
  const std::string group = Row{verified.subject.name, "", verified.subject.point, cold}.group();
  const Row* baseline = baseline_of(results, group, verified);
  std::vector<std::vector<std::string>> rows{{"Strategy", "Bits", "us/step", "+-", "Steps", "Host us",
                                              "Launches/step", "Speed-up", "Share", "of ceiling"}};
  std::set<std::string> flags;
  std::string in_calls;
  for (const Check& check : verified.strategies) {
    const auto failed_later = [&](const Check& other) {
      return other.status == Check::Status::failed && other.subject == group && other.name == check.name;
    };
    const auto failure = std::find_if(results.checks.begin(), results.checks.end(), failed_later);
    if (check.verdict == "skipped" && baseline != nullptr) continue;  // the summary says why
    std::vector<std::string>& cells = rows.emplace_back(
        std::vector{check.name, (failure == results.checks.end() ? check : *failure).verdict});
    const Row* row = results.find(group, check.name);
    if (row == nullptr) continue;
    cells.insert(cells.end(),
                 {figure(1e6 * row->time.median),
                  row->time.count > 1 ? fmt::format("{:.1f}%", 100 * row->time.half_width()) : "once",
                  with_commas(row->steps), figure(1e6 * row->submit_seconds), figure(row->launches),
                  figure(baseline->time.median / row->time.median) + "x"});
    if (row->floor)
      cells.insert(cells.end(), {fmt::format("{:.0f}%", 100 * row->floor->seconds / row->time.median),
                                 row->floor->bound_by});
    flags.insert(row->flags.begin(), row->flags.end());
    if (row->call_seconds > 0)
      in_calls += fmt::format("{} {} {} us", in_calls.empty() ? "Inside calls, over all threads:" : ",",
                              row->strategy, figure(1e6 * row->call_seconds));
  }
  out << fmt::format("{} ({}): {}\n", group, verified.subject.workload->size(), results.verdict(group));
  print_table(out, rows, {2, 3, 4, 5, 6, 7, 8});
  if (!in_calls.empty()) out << in_calls << ".\n";
  for (const std::string& flag : flags) out << "Flagged: " << flag << ".\n";
  out << '\n';
}

class Bench {
 public:
  explicit Bench(const Invocation& call)
      : call_(call),
        registry_(call.registry()),
        names_(call.strategy_names(registry_)),
        selection_(call.options.rows_file) {
    results_.facts = {{"card", registry_.gpu() ? registry_.gpu()->name : "none"},
                      {"cpu", cpu_name()},
                      {"driver", cuda_version(driver_version())},
                      {"toolkit", cuda_version(toolkit_version())},
                      {"compiler", build_info().compiler},
                      {"commit", build_info().commit},
                      {"version", build_info().version},
                      {"graph_build", call.options.graph_build}};
    if (call.team != nullptr)
      results_.facts["ranks"] = fmt::format("{} ranks by {}", call.team->world().count(), call.options.halo);
    results_.figures = {{"cpu_threads", cpu_threads()}, {"handles", call.options.handles}};
  }

  int run() {
    const Options& options = call_.options;
    if (!options.out.empty()) require_writable(options.out);
    std::vector<NamedCase> cases = call_.cases();
    std::erase_if(cases, [&](const NamedCase& subject) {
      return std::none_of(names_.begin(), names_.end(), [&](const std::string& name) {
        return selection_.has(subject, name, false) || selection_.has(subject, name, true);
      });
    });
    if (cases.empty()) throw InputError(options.rows_file + " names no row of these cases");
    Verification verification = verify_cases(call_, registry_, cases, load_hashes(options), false);
    results_.checks = verification.checks();
    for (Verified& verified : verification.cases) {
      call_.err << "timing " << verified.subject.label() << '\n';
      for (const std::string& cache : options.caches) {
        time(verified, cache == "cold");
        print_group(call_.out, results_, verified, cache == "cold");
      }
      if (verified.subject.kind == "launch-cost" && ceilings_.contains(Place::device) &&
          options.rows_file.empty())
        report_launch_costs(call_.out, results_.figures);
      verified.expected.reset();
      verified.subject.workload->release_caches();
    }
    for (const auto& [place, at] : ceilings_) {
      call_.out << fmt::format("Ceilings of {}: copy {}/s, {:.3g} FP64 FMAs/s, empty launch {:.2g} us.\n",
                               registry_.processor_name(place), in_bytes(at.bytes_per_second),
                               at.fmas_per_second, 1e6 * at.launch_seconds);
    }
    print_summary(call_.out, results_.checks);
    if (!options.out.empty()) write_text(options.out, to_json(results_));
    return any_failed(results_.checks) ? check_failed : success;
  }

 private:
  const Ceilings& ceilings_at(Place place) {
    if (ceilings_.contains(place)) return ceilings_[place];
    const Ceilings& at = ceilings_[place] =
        measure_ceilings(registry_.find(place == Place::host ? "cpu-fused" : "stream"));
    const std::string prefix = place == Place::host ? "cpu_" : "gpu_";
    results_.figures.insert({{prefix + "bytes_per_second", at.bytes_per_second},
                             {prefix + "fp64_fmas_per_second", at.fmas_per_second},
                             {prefix + "launch_seconds", at.launch_seconds}});
    return at;
  }

  void time(const Verified& verified, bool cold) {
    if (!verified.expected || verified.strategies[0].status == Check::Status::failed) return;
    Comparison comparison{verified.subject, verified.kinds.front(), verified.expected.get()};
    for (std::size_t i = 0; i < verified.kinds.size(); ++i) {
      const Check& check = verified.strategies[i];
      const bool right_bits = check.status != Check::Status::failed && !check.state_hash.empty();
      if (!right_bits || std::find(names_.begin(), names_.end(), check.name) == names_.end() ||
          !selection_.has(verified.subject, check.name, cold))
        continue;
      comparison.entrants.emplace_back(verified.kinds[i], check);
      ceilings_at(verified.kinds[i].target.place);
    }
    const std::size_t first = results_.rows.size();
    time_case(comparison, {call_.options.seconds, {}, cold, registry_.gpu()}, results_);
    for (const auto& [kind, check] : comparison.entrants) {
      const auto cost = verified.subject.workload->step_cost(kind.target);
      for (std::size_t i = first; cost && i < results_.rows.size(); ++i) {
        Row& row = results_.rows[i];
        if (row.strategy == kind.name)
          row.floor = floor_of(ceilings_at(kind.target.place), *cost, row.launches);
      }
    }
  }

  const Invocation& call_;
  Registry registry_;
  std::vector<std::string> names_;
  Selection selection_;
  std::map<Place, Ceilings> ceilings_;
  Results results_;
};

}  // namespace

int bench_command(const Invocation& call) {
  if (std::set(call.options.caches.begin(), call.options.caches.end()).size() != call.options.caches.size())
    throw InputError("--cache names a state twice");
  if (!call.options.all_devices) return Bench(call).run();
  int status = success;
  // With no device, the first turn says why.
  for (int index = 0; index < std::max<int>(static_cast<int>(visible_devices().size()), 1); ++index) {
    Options options = call.options;
    options.device = index;
    const std::filesystem::path out = options.out;
    if (!out.empty())
      options.out =
          out.parent_path() / fmt::format("{}.{}{}", out.stem().string(), index, out.extension().string());
    const Invocation on_one{options, call.out, call.err, call.program};
    Bench bench(on_one);
    call.out << fmt::format("Device {}: {}\n\n", index, current_device().name);
    status = std::max(status, bench.run());
  }
  return status;
}

}  // namespace lockstep::cli
