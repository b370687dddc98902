#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/capture/record/replay.hpp>
#include <lockstep/core/difference.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/own_result.hpp>
#include <lockstep/verify/reference.hpp>

namespace lockstep {
namespace {

Finding fault_of_replay(Verdict verdict, std::string detail) {
  return {Finding::Harm::always, verdict, std::move(detail)};
}

std::string with_suspects(const std::string& fault, const record::Window& window) {
  if (window.suspects.empty())
    return fault +
           ". Its kernels may race, or use what a recording does not hold: a clock, pointers to functions, "
           "or memory of the host, of MPI or of another process";
  return fmt::format("{}. The likely cause: {}", fault, fmt::join(window.suspects, "; or "));
}

/// The power of ten that covers the differences with room to spare, if they are those of rounding.
std::optional<double> tolerance_for(Fields expected, const Fields& actual,
                                    const std::vector<double>& scales) {
  constexpr double widest = 1e-2, room = 10;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!is_floating(expected[i].type.scalar) && !are_identical(expected[i], actual[i])) return std::nullopt;
    if (!expected[i].has_values() || !actual[i].has_values()) return std::nullopt;
    expected[i].tolerance = {widest, widest * scales[i]};
  }
  const std::optional<Deviation> largest = largest_deviation(expected, actual);
  if (!largest || room * largest->share > 1 || first_difference(expected, actual)) return std::nullopt;
  return std::pow(10, std::ceil(std::log10(room * widest * largest->share)));
}

Finding compare_with_own_result(const Workload& workload, const StrategyKind& plain) {
  const record::Replay& replay = *workload.replay();
  const record::Window& window = replay.run().window;
  const auto strategy = plain.make();
  const auto run = workload.start(*strategy);
  const auto replay_window = [&] {
    run->restart();
    run->advance(window.steps());
    return run->state_to_compare();
  };
  Fields replayed, own;
  const auto compare = [&] {
    replayed = replay_window();
    replay.write_own_result();
    return first_difference(own = run->state_to_compare(), replayed);
  };
  std::optional<Difference> difference = compare();
  if (difference && replay.find_unwritten(*run)) difference = compare();
  if (!difference)
    return {Finding::Harm::none, Verdict::passed,
            fmt::format(
                "{} {} after {}", plain.name,
                workload.describe().has_tolerance ? "agrees with the program" : "has the program's own bits",
                window.describe())};

  const bool is_deterministic = std::ranges::equal(replayed, replay_window(), are_identical);
  const std::string fault = fmt::format("{}after {}, plain replay differs from the program at {}",
                                        is_deterministic ? "" : "two replays differ from each other, and ",
                                        window.describe(), difference->describe());
  const Verdict verdict = is_deterministic ? Verdict::not_replayed : Verdict::not_deterministic;
  const std::optional<double> tolerance = tolerance_for(own, replayed, replay.scales());
  if (!tolerance) return fault_of_replay(verdict, with_suspects(fault, window));
  return fault_of_replay(
      verdict,
      fmt::format("{}. If it sums floating-point numbers with atomics, pass --set recording.tolerance={:g}",
                  fault, *tolerance));
}

std::optional<Finding> steps_not_replayed(const record::RecordedRun& run) {
  std::set<std::size_t> replayed;
  for (const record::Operation& operation : run.window.operations) {
    if (operation.kind == record::Operation::Kind::kernel) replayed.insert(operation.launch.kernel);
  }
  std::set<std::string> kernels;
  std::int64_t steps = 0, first = 0;
  for (const record::Form& form : run.forms) {
    const auto other =
        std::ranges::find_if(form.kernels, [&](std::size_t kernel) { return !replayed.contains(kernel); });
    if (other == form.kernels.end()) continue;
    kernels.insert("'" + run.kernels[*other].name + "'");
    steps += form.steps;
    if (first == 0) first = form.first_step;
  }
  if (steps == 0) return std::nullopt;
  return Finding{
      Finding::Harm::none, Verdict::warning,
      fmt::format(
          "kernels that were not replayed, such as {}, run in {}; to check them, record with --first-step {}",
          *kernels.begin(), counted(steps, "step"), first)};
}

}  // namespace

std::vector<Finding> check_own_result(const Workload& workload, const StrategyKind& plain) {
  const record::Replay& replay = *workload.replay();
  const record::Window& window = replay.run().window;
  if (const std::set<std::string> obstacles = replay.obstacles(); !obstacles.empty())
    return {fault_of_replay(Verdict::not_replayed, fmt::format("{}", fmt::join(obstacles, "; and ")))};
  if (std::ranges::all_of(window.regions, [](const record::Region& region) {
        return region.end.empty() || region.end == region.start;
      }))
    return {fault_of_replay(
        Verdict::no_change,
        fmt::format(
            "{} left the GPU's memory as it was, so a replay would prove nothing. The program repeats one "
            "computation on the same input, or has come to rest; in that case record an earlier --first-step",
            window.describe()))};
  try {
    std::vector findings{compare_with_own_result(workload, plain)};
    if (auto warning =
            findings[0].harm == Finding::Harm::none ? steps_not_replayed(replay.run()) : std::nullopt)
      findings.push_back(std::move(*warning));
    return findings;
  } catch (const DeviceError& error) {
    return {fault_of_replay(Verdict::not_replayed,
                            with_suspects(fmt::format("in a plain replay, {}", error.what()), window))};
  }
}

}  // namespace lockstep
