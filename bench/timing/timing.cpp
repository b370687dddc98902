#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include <lockstep/bench/timing/timing.hpp>
#include <lockstep/capture/recording.hpp>
#include <lockstep/core/cuda/gpu_status.hpp>
#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

constexpr double check_seconds = 0.3;        // the most that a repetition may take to check
constexpr double too_slow_to_repeat = 0.01;  // for one step on the CPU
constexpr double hopeless_factor = 4;
constexpr double needs_no_warm_up = 0.05;  // seconds of one repetition
constexpr std::int64_t fewest_steps = 4;

/// Collects what the driver says while the GPU works.
struct GpuMonitor {
  void look(const std::optional<Device>& gpu) {
    if (!gpu || (looked && since.seconds() < 0.2)) return;
    looked = true;
    const std::optional<GpuStatus> status = read_gpu_status(*gpu);
    since = {};
    if (!status) {
      flags.insert("the GPU's clocks could not be read");
      return;
    }
    lowest_clock = lowest_clock == 0 ? status->clock_mhz : std::min(lowest_clock, status->clock_mhz);
    if (status->clock_mhz < 0.9 * status->highest_clock_mhz)
      flags.insert(fmt::format("the clock was over 10% below its top of {} MHz", status->highest_clock_mhz));
    for (const std::string& reason : status->throttling) flags.insert("throttled by " + reason);
    if (status->other_processes > 0) flags.insert("another process was using the GPU");
  }

  bool looked = false;
  Stopwatch since;
  int lowest_clock = 0;
  std::set<std::string> flags;
};

/// Candidates that are in memory together, and so can take turns.
class Round {
 public:
  Round(const Comparison& comparison, const TimingOptions& options)
      : comparison_(comparison), options_(options), workload_(*comparison.subject.workload) {}

  /// False if it does not fit beside the others.
  bool try_add(const StrategyKind& kind, const Check& check) {
    if (!runners_.empty() && !fits_in_memory(kind, workload_)) return false;
    Runner& runner = runners_.emplace_back(Runner{kind, std::make_unique<Trial>(workload_, kind),
                                                  blank_row(comparison_.subject, check, options_.cold)});
    runner.row.setup_seconds = runner.trial->setup_seconds();
    runner.row.memory_bytes = static_cast<double>(runner.trial->memory_bytes());
    return true;
  }

  void run(Results& results) {
    if (runners_.empty()) return;
    choose_steps();
    measure();
    const std::vector<std::optional<std::string>> faults = check_last_states();
    for (std::size_t i = 0; i < runners_.size(); ++i) {
      const Row& row = runners_[i].row;
      if (faults[i]) {
        results.checks.push_back(Check::of(row.group(), Check::Kind::strategy, row.strategy,
                                           Verdict::timed_run_failed, *faults[i]));
      } else {
        results.rows.push_back(row);
      }
    }
    runners_.clear();
  }

 private:
  struct Runner {
    StrategyKind kind;
    std::unique_ptr<Trial> trial;
    Row row;
    std::int64_t steps = 0;
    double step_seconds = 0;  ///< roughly
    std::vector<double> first_steps_seconds{};
    bool is_hopeless = false;  ///< one repetition is enough
  };

  /// The fastest other runner repeats a runner's steps to check them. If there is no other, plain launches
  /// do, or the runner must take the same steps as the reference. Two graphs could freeze a user's code
  /// alike, so `stream` checks those.
  [[nodiscard]] Runner* checker_of(const Runner& runner) {
    const auto plain = std::ranges::find(runners_, "stream", [](const Runner& one) { return one.kind.name; });
    if (workload_.describe().is_users() && plain != runners_.end() && &*plain != &runner) return &*plain;
    Runner* fastest = nullptr;
    for (Runner& other : runners_) {
      if (&other != &runner && (fastest == nullptr || other.step_seconds < fastest->step_seconds))
        fastest = &other;
    }
    return fastest;
  }

  [[nodiscard]] bool plain_can_check() const {
    return comparison_.plain && runners_[0].kind.target.place == Place::device;
  }

  /// This is the warm-up too. A solve that stops by itself is timed whole, since its checks are part of it.
  /// So is a recording.
  void choose_steps() {
    const bool fixed =
        (runners_.size() == 1 && !plain_can_check()) ||
        ((comparison_.expected->steps < workload_.describe().verify_steps || workload_.replay() != nullptr) &&
         !options_.cold);
    for (Runner& runner : runners_) {
      Trial& trial = *runner.trial;
      runner.steps =
          fixed ? workload_.describe().verify_steps : trial.steps_of_a_sample(fewest_steps, options_.cold);
      runner.step_seconds = (fixed ? trial.measure(runner.steps) : trial.last_sample()).step_seconds();
    }
    for (Runner& runner : runners_) {
      const auto is_far_faster = [&](const Runner& other) {
        return hopeless_factor * other.step_seconds < runner.step_seconds;
      };
      runner.is_hopeless = runner.kind.target.place == Place::host && runner.kind.target.fuses &&
                           !options_.cold && runner.step_seconds > too_slow_to_repeat &&
                           std::ranges::any_of(runners_, is_far_faster);
      if (runner.is_hopeless) runner.row.samples = {runner.trial->last_sample()};
      while (!runner.is_hopeless && !fixed && runners_.size() > 1 && runner.steps >= 2 * fewest_steps &&
             static_cast<double>(runner.steps) * checker_of(runner)->step_seconds > check_seconds)
        runner.steps /= 2;
    }
    if (workload_.describe().is_users()) take_equal_steps();
  }

  /// For a user's launches that change from step to step: the steps that have their true mix of work.
  [[nodiscard]] std::int64_t representative(std::int64_t steps) {
    constexpr double most_deviation = 0.1;
    const capture::Recording* recording = steps != 0 && !options_.cold ? workload_.recording() : nullptr;
    if (recording == nullptr || !(recording->has_host_state() || recording->varies())) return steps;
    Trial& fastest = *std::ranges::min_element(runners_, {}, &Runner::step_seconds)->trial;
    const std::int64_t all = fastest.most_steps();
    if (const auto& pattern = recording->repetition.pattern; pattern && !recording->varies())
      return std::min((steps + pattern->period - 1) / pattern->period * pattern->period, all);
    if (steps == all) return all;
    const double of_first =
        std::min(fastest.measure(steps).step_seconds(), fastest.measure(steps).step_seconds());
    constexpr std::int64_t batch = 1000;
    return std::abs(fastest.measure_in_batches(all, batch).step_seconds() / of_first - 1) > most_deviation
               ? all
               : steps;
  }

  /// The steps of a user's solver may differ in cost, as those of a search do.
  void take_equal_steps() {
    std::int64_t steps = 0;
    for (const Runner& runner : runners_) {
      const bool is_on_gpu = runner.kind.target.place == Place::device;
      if (is_on_gpu && (steps == 0 || runner.kind.name == "stream")) steps = runner.steps;
    }
    if (runners_.size() > 1 || plain_can_check()) steps = representative(steps);
    for (Runner& runner : runners_) {
      const bool is_too_slow = runner.kind.target.place == Place::host &&
                               static_cast<double>(steps) * runner.step_seconds > needs_no_warm_up;
      if (steps != 0 && !is_too_slow && !runner.is_hopeless) runner.steps = steps;
    }
  }

  /// One repetition, in new allocations. Where a buffer lies can change the time for as long as it stays
  /// there, so more samples of one allocation would narrow the interval round a value that the next process
  /// does not see.
  Sample sample_anew(Runner& runner) {
    const auto take = [&] {
      return options_.cold ? runner.trial->measure_cold(runner.steps) : runner.trial->measure(runner.steps);
    };
    if (!runner.row.samples.empty()) {
      runner.trial.reset();
      runner.trial = std::make_unique<Trial>(workload_, runner.kind, random_());
      runner.first_steps_seconds.push_back(runner.trial->first_steps_seconds());
    }
    const Stopwatch watch;
    const Sample first = runner.trial->measure(runner.steps);
    // On a GPU the first steps of a new trial are warm-up enough for a long sample, unless it builds more
    // graphs.
    const bool is_warm = runner.kind.target.place == Place::device && !runner.row.samples.empty() &&
                         first.counters == runner.row.samples[0].counters &&
                         first.seconds > 2 * Trial::sample_seconds;
    if ((first.seconds > needs_no_warm_up || is_warm) && !options_.cold) return first;
    if (watch.seconds() > 5 * Trial::sample_seconds) return take();
    std::array samples{take(), take(), take()};
    std::sort(samples.begin(), samples.end(),
              [](const Sample& a, const Sample& b) { return a.seconds < b.seconds; });
    return samples[1];
  }

  /// The host baselines of the host and of the GPU take their turns after the runners' indices.
  void measure() {
    const bool any_on_gpu = std::any_of(runners_.begin(), runners_.end(), [](const Runner& one) {
      return one.kind.target.place == Place::device;
    });
    const auto take_turn = [&](std::size_t index) {
      if (index >= runners_.size()) return host_baseline_seconds(static_cast<Place>(index - runners_.size()));
      Runner& runner = runners_[index];
      if (runner.is_hopeless) return runner.step_seconds;
      const NvtxRange range(runner.row.name().c_str());
      const Sample& sample = runner.row.samples.emplace_back(sample_anew(runner));
      if (runner.kind.target.place == Place::device) monitor_.look(options_.gpu);
      return sample.step_seconds();
    };
    const Stopwatch watch;
    const std::vector<Estimate> times =
        interleave(runners_.size() + (any_on_gpu ? 2 : 1), runners_.size(), options_.rule, random_, take_turn,
                   [&] { return watch.seconds() > options_.seconds; });
    for (Runner& runner : runners_) {
      Row& row = runner.row;
      row.summarize();
      if (runner.is_hopeless) continue;
      row.startup_seconds =
          std::max(median(runner.first_steps_seconds) - Trial::first_steps * row.time.median, 0.0);
      if (row.submit_seconds > 0.5 * row.time.median)
        row.host_baseline =
            times[runners_.size() + static_cast<std::size_t>(runner.kind.target.place)].median;
      if (runner.kind.target.place == Place::host) continue;
      row.clock_mhz = monitor_.lowest_clock;
      row.flags.assign(monitor_.flags.begin(), monitor_.flags.end());
    }
  }

  std::vector<std::optional<std::string>> check_last_states() {
    // Checking another runner overwrites a runner's last state, so the two fastest are read first.
    std::map<const Runner*, Outcome> kept;
    for (const Runner& runner : runners_) {
      if (Runner* checker = checker_of(runner); checker != nullptr && !kept.contains(checker))
        kept[checker] = Outcome::of(checker->trial->run());
    }
    std::vector<std::optional<std::string>> faults;
    std::pair<const Runner*, std::int64_t> repeated{};
    Outcome seen;
    std::map<std::int64_t, Outcome> of_reference;  // by steps
    for (Runner& runner : runners_) {
      Runner* checker = runner.steps == workload_.describe().verify_steps ? nullptr : checker_of(runner);
      if (checker != nullptr && repeated != std::pair<const Runner*, std::int64_t>(checker, runner.steps)) {
        checker->trial->measure(runner.steps);
        seen = Outcome::of(checker->trial->run());
        repeated = {checker, runner.steps};
      }
      const bool is_alone = checker == nullptr && runner.steps != workload_.describe().verify_steps;
      const Outcome own =
          kept.contains(&runner) ? std::move(kept[&runner]) : Outcome::of(runner.trial->run());
      const std::string after = "after " + counted(runner.steps, "timed step");
      std::optional<std::string>& fault = faults.emplace_back();
      if (const auto where = first_not_finite(own.state)) {
        fault = fmt::format("{} the state is not finite: {}", after, *where);
        continue;
      }
      if (is_alone) seen = Outcome::after(runner.steps, workload_, comparison_.plain.value());
      // Either of the two may be wrong, and only the reference can say which.
      const bool is_trusted = checker == nullptr || !workload_.describe().is_users() ||
                              (!workload_.describe().may_launch_itself() &&
                               !(checker->kind.target.fuses && runner.kind.target.fuses)) ||
                              checker->kind.name == "stream" || runner.kind.name == "stream";
      if (is_trusted &&
          agreement_of(checker != nullptr || is_alone ? seen : comparison_.expected->outcome, own).holds())
        continue;
      const auto run_reference = [&] {
        return Outcome::after(runner.steps, workload_, comparison_.reference);
      };
      if (!of_reference.contains(runner.steps)) of_reference[runner.steps] = run_reference();
      if (const Agreement agreement = Reference(of_reference[runner.steps], run_reference).judge(own);
          !agreement.holds())
        fault = after + " " + agreement.complaint(comparison_.reference.name);
    }
    return faults;
  }

  const Comparison& comparison_;
  const TimingOptions& options_;
  const Workload& workload_;
  std::vector<Runner> runners_;
  GpuMonitor monitor_;
  std::mt19937_64 random_{std::random_device{}()};
};

/// One short repetition of a reference that is too slow for more; nothing if it is not. Its run in the checks
/// gives only an estimate, since the compiler may have shared its core.
std::optional<Row> row_of_slow_reference(const Comparison& comparison, const Check& check, bool cold) {
  const ShortRun& run = *comparison.expected;
  const double estimate = run.thread_seconds / static_cast<double>(run.steps);
  if (comparison.reference.target.place != Place::host || estimate <= too_slow_to_repeat) return std::nullopt;
  Trial trial(*comparison.subject.workload, comparison.reference);
  Row row = blank_row(comparison.subject, check, cold);
  row.samples = {
      trial.measure(std::clamp<std::int64_t>(std::llround(check_seconds / estimate), 1, run.steps))};
  if (row.samples[0].step_seconds() <= too_slow_to_repeat) return std::nullopt;
  row.summarize();
  row.setup_seconds = trial.setup_seconds();
  return row;
}

}  // namespace

void time_case(const Comparison& comparison, const TimingOptions& options, Results& results) {
  Round round(comparison, options);
  for (const auto& [kind, check] : comparison.candidates) {
    if (const auto row = kind.name == comparison.reference.name
                             ? row_of_slow_reference(comparison, check, options.cold)
                             : std::nullopt) {
      results.rows.push_back(*row);
    } else if (!round.try_add(kind, check)) {
      round.run(results);
      round.try_add(kind, check);
    }
  }
  round.run(results);
}

}  // namespace lockstep
