// This folder runs an adopted step inside its program. It cannot watch a step before it captures it, since
// the step is called only once. So a `GuardedCapture` sees each driver call first, and ends and launches the
// capture ahead of any that `capture/cupti_rules.cpp` does not list. A `Runner` captures or replays, and a
// `Race` times its strategies.
//
// Chooses how an adopted step runs inside its program, and stands in for the loop.
#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include <lockstep/adopt/identity.hpp>
#include <lockstep/api/embedded/race.hpp>
#include <lockstep/api/embedded/runner.hpp>
#include <lockstep/capture/recording.hpp>
#include <lockstep/core/support/sha256.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/fusion/disk_cache.hpp>

namespace lockstep::embedded {
namespace {

class AdoptedSteps final : public Steps {
 public:
  AdoptedSteps(const Definition& definition, const Settings& settings, EmbeddedOptions options)
      : loop_(definition, settings), options_(std::move(options)), settings_(settings.to_toml()) {
    if (options_.strategy == "stream") return;
    start(loop_.program().period > 0);
    std::vector<std::string> known = runner_->strategies();
    known.emplace_back(fused_name);
    if (!is_auto() && std::ranges::count(known, options_.strategy) == 0)
      throw InputError(fmt::format("'{}' cannot be embedded under '{}'; {}", definition.name,
                                   options_.strategy, suggest(options_.strategy, known)));
  }

  void warm_up() override {
    if (runner_ && is_auto()) static_cast<void>(adopt::hash_of_program());
  }

  std::int64_t enqueue(CUstream_st* stream, std::int64_t steps) override {
    const std::int64_t before = loop_.steps_done();
    loop_.stopped = false;
    // The program's own loop must cost no more for being embedded, even in calls of one step.
    constexpr int calls_between_looks = 64;
    if (!solver().stop && (!runner_ || (is_plain_ && ++plain_calls_ % calls_between_looks != 0 &&
                                        steps < calls_between_looks))) {
      loop_.run(stream, steps);
      return steps;
    }
    if (capture::GuardedCapture::is_running_here() || is_capturing(stream)) {
      // The capture of an outer `Embedded` can take a wait.
      if (solver().stop && !capture::GuardedCapture::is_running_here())
        throw CaptureNotSupported(CaptureNotSupported::Cause::operation_not_capturable,
                                  "a loop with a stop condition waits, so it cannot be captured");
      if (replays_ && is_prepared_) give_up("it is being captured");
      loop_.run(stream, steps);
    }
    for (std::int64_t left = 0; (left = before + steps - loop_.steps_done()) > 0 && !loop_.stopped;) {
      try {
        advance(stream, left);
      } catch (const Unfit& unfit) {
        give_up(unfit.reason);
      }
    }
    is_plain_ = choice_ == "stream";
    return loop_.steps_done() - before;
  }

  [[nodiscard]] bool stopped() const override { return loop_.stopped; }
  [[nodiscard]] std::string strategy() const override {
    return !runner_ ? "stream" : choice_.empty() ? auto_name : choice_;
  }
  [[nodiscard]] const Solver& solver() const override { return loop_.solver(); }
  void abandon() override {
    if (runner_) runner_->abandon();
  }

 private:
  [[nodiscard]] bool is_auto() const { return options_.strategy == auto_name; }

  void note(const std::string& text) {
    if (std::exchange(has_noted_, true)) return;
    const std::string line = fmt::format("'{}': {}", loop_.program().name, text);
    options_.note ? options_.note(line)
                  : static_cast<void>(std::fprintf(stderr, "lockstep: %s\n", line.c_str()));
  }

  void start(bool replays) {
    const Note noting = [this](const std::string& text) { note(text); };
    replays_ = replays;
    is_prepared_ = has_tried_fusion_ = false;
    race_.reset();
    key_.clear();
    choice_ = is_auto() ? "" : options_.strategy;
    runner_ = replays ? replaying_runner(loop_, registry_, noting)
                      : capturing_runner(loop_, registry_, options_.strategy != "graph-step", noting);
  }

  void give_up(const std::string& reason) {
    note(reason + (replays_ ? ". Its step is called for each step, in spite of the period"
                            : ". Its loop runs as it is"));
    runner_.reset();
    if (replays_) start(false);
  }

  /// What the choice depends on.
  [[nodiscard]] std::string key_for(std::int64_t steps_of_a_call) const {
    std::string facts =
        fmt::format("embedded {} {} {} {} {} {} {}\n{}", adopt::hash_of_program(), registry_.gpu()->name,
                    driver_version(), loop_.program().name, replays_ ? loop_.program().period : 0,
                    solver().stop.has_value(), steps_of_a_call >= 16, settings_);
    for (const StateArray& array : solver().state)
      facts += fmt::format("{} {}\n", array.name, array.range.bytes);
    return sha256_of(facts);
  }

  void advance(cudaStream_t stream, std::int64_t most) {
    constexpr std::int64_t steps_between_looks = 4096;
    if (!runner_) return loop_.run(stream, most);
    if (is_auto() && key_.empty()) recall(most);
    // The first steps load and allocate, and may differ from the others.
    if (const std::int64_t first = capture::Pattern::longest_lead - loop_.steps_done(); first > 0)
      return loop_.run(stream, std::min(most, first));
    if (is_auto() && !choice_.empty() && !race_ && is_race_due()) choice_.clear();
    if (!is_prepared_ && choice_ != "stream") return prepare(stream, most);
    if (is_fusion_due()) return add_fusion(stream, most);
    if (choice_.empty()) return race(stream, most);
    runner_->use(choice_);
    runner_->run(stream, std::min(most, steps_between_looks));
  }

  /// A strategy is remembered only once it has been checked.
  void recall(std::int64_t steps_of_a_call) {
    key_ = key_for(steps_of_a_call);
    if (solver().state.empty()) return;  // so the key does not tell one size from another
    choice_ = remembered_ = fusion::read_cached(key_).value_or("");
  }

  void prepare(cudaStream_t stream, std::int64_t most) {
    is_prepared_ = runner_->prepare(stream, most, choice_.empty() || !is_auto());
    if (is_prepared_ && !choice_.empty() && choice_ != fused_name &&
        std::ranges::count(runner_->strategies(), choice_) == 0)
      choice_ = stand_in();
  }

  /// For a strategy that cannot be had.
  [[nodiscard]] std::string stand_in() const {
    return replays_ ? runner_->strategies().back() : runner_->strategies().front();
  }

  /// Its search takes seconds, and the length of the run is not known, so it waits until the run has taken as
  /// long.
  [[nodiscard]] bool is_fusion_due() const {
    constexpr double seconds_before = 1;
    return is_prepared_ && !has_tried_fusion_ &&
           (choice_ == fused_name ||
            (is_auto() && !race_ && !choice_.empty() && clock_.seconds() > seconds_before &&
             step_seconds_ >= runner_->host_seconds_of_fusion()));
  }

  void add_fusion(cudaStream_t stream, std::int64_t most) {
    has_tried_fusion_ = true;
    const bool is_wanted = choice_ == fused_name;
    if (runner_->add_fusion(stream, most)) {
      if (!is_wanted) choice_.clear();
    } else if (is_wanted) {
      note(fmt::format("{} is not used: {}", fused_name, runner_->why_not_fused));
      choice_ = is_auto() ? "" : stand_in();
    }
  }

  /// The steps may come to cost more or less, so the strategies are timed again, ever more seldom.
  bool is_race_due() {
    const bool is_old = clock_.seconds() > next_race_seconds_,
               is_troubled = runner_->setbacks() > most_setbacks_;
    if (is_old) next_race_seconds_ = 3 * clock_.seconds();
    if (is_troubled) most_setbacks_ = 3 * runner_->setbacks();
    return is_old || is_troubled;
  }

  void race(cudaStream_t stream, std::int64_t most) {
    if (!race_) race_.emplace(runner_->strategies());
    runner_->use(race_->strategy());
    race_->time(stream, [&] {
      const std::int64_t before = loop_.steps_done();
      runner_->run(stream, most < 2 * Race::steps_of_a_lap ? most : Race::steps_of_a_lap);
      return loop_.steps_done() - before;
    });
    const std::optional<std::string> winner = race_->winner();
    if (!winner) return;
    step_seconds_ = race_->least_seconds();
    race_.reset();
    runner_->use(choice_ = *winner);
    if (std::exchange(remembered_, choice_) != choice_) fusion::write_cached(key_, choice_);
  }

  OwnLoop loop_;
  EmbeddedOptions options_;
  std::string settings_;
  Registry registry_{current_device_index()};
  std::unique_ptr<Runner> runner_;  ///< null if the loop runs as it is, for good
  bool replays_ = false, is_prepared_ = false, has_noted_ = false, is_plain_ = false,
       has_tried_fusion_ = false;
  std::int64_t plain_calls_ = 0;
  std::string key_, remembered_;
  std::string choice_;  ///< empty while it is being made
  std::optional<Race> race_;
  Stopwatch clock_;
  double next_race_seconds_ = 5;
  double step_seconds_ = 0;  ///< until a race has ended
  std::int64_t most_setbacks_ = 64;
};

}  // namespace

std::unique_ptr<Steps> adopted_steps(const Definition& definition, const Settings& settings,
                                     const EmbeddedOptions& options) {
  return std::make_unique<AdoptedSteps>(definition, settings, options);
}

}  // namespace lockstep::embedded
