#include <map>

#include <fmt/format.h>

#include <lockstep/adopt/step_loops.hpp>
#include <lockstep/api/embedded/race.hpp>
#include <lockstep/api/embedded/runner.hpp>
#include <lockstep/capture/described_steps.hpp>
#include <lockstep/capture/nodes.hpp>
#include <lockstep/capture/period.hpp>
#include <lockstep/core/cuda/capture.hpp>

namespace lockstep::embedded {
namespace {

class ReplayingRunner final : public Runner {
 public:
  ReplayingRunner(OwnLoop& loop, const Registry& registry, Note note)
      : loop_(loop), note_(std::move(note)), registry_(registry) {
    for (const char* name : {"graph-batch", "graph-while", "graph-step", "graph-parallel", plainest}) {
      if (registry.find(name).unavailable) continue;
      names_.emplace_back(name);
      strategies_[name] = registry.find(name).make();
    }
  }

  [[nodiscard]] std::vector<std::string> strategies() const override { return names_; }

  bool prepare(cudaStream_t stream, std::int64_t most, bool checks) override {
    constexpr std::int64_t fewest_seen = 16, most_checked = 64;
    if (seen_.size() < std::max(2 * period_, fewest_seen) || seen_.size() % period_ != 0) {
      capture_step(stream);
      return false;
    }
    first_ = called_ = loop_.steps_done();
    if (checks)
      capture::GuardedCapture::run_alone(
          [&] { check(stream, std::min(most, std::max(most_checked, period_))); });
    capture_.reset();
    return true;
  }

  /// It compares its code with the kernels itself.
  bool add_fusion(cudaStream_t stream, std::int64_t most) override try {
    current_ = (strategies_[fused_name] = fusing_strategy(registry_)).get();
    run(stream, std::min(most, Race::steps_of_a_lap));
    names_.insert(names_.begin(), fused_name);
    return true;
  } catch (const NotSupported& reason) {
    why_not_fused = reason.what();
    return false;
  }

  void use(const std::string& strategy) override { current_ = strategies_.at(strategy).get(); }

  void run(cudaStream_t stream, std::int64_t most) override {
    forks_.join(stream);
    finish(stream, replay(*current_, stream, most));
  }

  [[nodiscard]] std::int64_t setbacks() const override { return 0; }

 private:
  static constexpr const char* plainest = "stream-replay";

  /// The period is taken from consecutive steps that no call has cut.
  void capture_step(cudaStream_t stream) {
    constexpr int most_cuts = 256;
    start_guarding();
    std::optional<Unfit> unfit;
    const auto launch = [&](cuda::OwnedGraph graph, bool is_cut) {
      const Segment nodes = capture::read_graph(loop_.program().name, std::move(graph), kernels_);
      if (is_cut) return launch_nodes(nodes, stream);
      try {
        add_and_launch(nodes, stream);
      } catch (const Unfit& found) {
        unfit = found;
      }
    };
    const auto outcome = capture_->run(
        stream, [&](cudaStream_t captured) { return loop_.call(captured), false; }, launch);
    loop_.test_stop(stream);
    forks_.streams.insert(capture_->forks().streams.begin(), capture_->forks().streams.end());
    forks_.events.insert(capture_->forks().events.begin(), capture_->forks().events.end());
    if (unfit) throw *unfit;
    if (!outcome.is_cut) return;
    if (!outcome.culprit.empty()) throw Unfit{loop_.describe(outcome)};
    if (++cuts_ > most_cuts) throw Unfit{"its launches are new in every step"};
    seen_ = {};
    cycle_.clear();
  }

  /// Bytes of structs that differ from those of a period before may be padding. Only a run can tell.
  void add_and_launch(const Segment& nodes, cudaStream_t stream) {
    const std::int64_t index = seen_.size(), earlier = index % period_;
    seen_.add(capture::step_of(nodes));
    if (index < period_) cycle_.push_back(nodes);
    if (seen_.are_same(index, earlier)) return launch_nodes(nodes, stream);

    const std::array both{seen_.at(index), seen_.at(earlier)};
    capture::Steps used;
    for (const capture::Step& step : both) used.add(capture::without_unused_bytes(step));
    if (used.are_same(0, 1)) return launch_nodes(nodes, stream);
    const auto broken = [&] {
      return Unfit{fmt::format("step {} breaks its period of {}: {}", loop_.steps_done(), period_,
                               both[0].changes_since(both[1]).at(0))};
    };
    capture::Steps blanked;
    for (const capture::Step& step : both) blanked.add(capture::with_blank_structs(step));
    if (!blanked.are_same(0, 1)) {
      launch_nodes(nodes, stream);
      throw broken();
    }
    if (index >= period_ + std::max<std::int64_t>(period_, 4))
      return launch_nodes(nodes, stream);  // each run takes milliseconds
    const std::array<OwnLoop::Run, 1> replayed{[&] { return launch_nodes(cycle_[earlier], stream), 1; }};
    if (loop_.rehearse(
            stream, both, [&] { return launch_nodes(nodes, stream), 1; }, replayed)[0])
      throw broken();
  }

  /// Takes the steps once, and drops the strategies that refuse them or differ.
  void check(cudaStream_t stream, std::int64_t steps) {
    std::set<std::string> refusing;
    LoopOutcome outcome;
    std::vector<OwnLoop::Run> others;
    for (const std::string& name : std::span(names_).first(names_.size() - 1)) {
      others.emplace_back([&, steps] {
        try {
          return replay(*strategies_.at(name), stream, steps).passes;
        } catch (const NotSupported&) {
          refusing.insert(name);
          return std::int64_t{0};
        }
      });
    }
    std::vector<capture::Step> cycle;
    std::ranges::transform(cycle_, std::back_inserter(cycle), capture::step_of);
    std::vector<std::optional<std::string>> differences;
    try {
      differences = loop_.rehearse(
          stream, cycle, [&] { return (outcome = replay(*strategies_.at(plainest), stream, steps)).passes; },
          others);
    } catch (const Unfit&) {
      finish(stream, outcome);
      throw;
    }
    finish(stream, outcome);
    for (std::size_t i = differences.size(); i-- > 0;) {
      if (!differences[i]) continue;
      if (!refusing.contains(names_[i]))
        note_(fmt::format("{} is not used, since it differs at {}; verify tells more", names_[i],
                          *differences[i]));
      names_.erase(names_.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }

  /// It does not count the steps as done.
  LoopOutcome replay(Strategy& strategy, cudaStream_t stream, std::int64_t most) const {
    strategy.use_stream(cuda::borrowed_stream(stream));
    const std::optional<StopCondition>& stop = loop_.solver().stop;
    LoopOutcome all;
    while (all.passes < most && !all.stopped) {
      const std::int64_t phase = loop_.steps_done() + all.passes - first_;
      const Loop next =
          adopt::first_loop({[&](std::int64_t ahead) { return seen_.original_of((phase + ahead) % period_); },
                             [&](std::size_t number) { return Plan{cycle_[number]}; }, period_},
                            most - all.passes);
      LoopOutcome outcome{next.max_passes};
      if (stop) {
        outcome = strategy.repeat_until(next, *stop);
      } else {
        strategy.repeat(next);
      }
      all = {all.passes + outcome.passes, outcome.stopped};
    }
    return all;
  }

  /// Counts replayed steps, and brings the host variables into the same phase. A capture does so, and runs
  /// nothing.
  void finish(cudaStream_t stream, const LoopOutcome& outcome) {
    loop_.add_replayed(outcome);
    const Adopted& program = loop_.program();
    if (program.seek) {
      program.seek(loop_.steps_done());
    } else if (const std::int64_t behind = (loop_.steps_done() - called_) % period_; behind > 0) {
      cudaStream_t captured = capture::capturable(stream);
      cuda::capture_stream(captured, [&] {
        for (std::int64_t step = 0; step < behind; ++step) program.step(captured);
        forks_.join(captured);
      });
    }
    called_ = loop_.steps_done();
    forks_.fork(stream);
  }

  OwnLoop& loop_;
  Note note_;
  const Registry& registry_;
  std::int64_t period_ = loop_.program().period;
  std::vector<std::string> names_;
  std::map<std::string, std::unique_ptr<Strategy>> strategies_;
  Strategy* current_ = nullptr;
  capture::KernelTable kernels_;
  capture::Forks forks_;
  capture::Steps seen_;
  std::vector<Segment> cycle_;  ///< the first period of `seen_`
  int cuts_ = 0;
  std::int64_t first_ = 0;   ///< a count of steps after which the cycle starts
  std::int64_t called_ = 0;  ///< and one with whose phase the host variables agree
};

}  // namespace

std::unique_ptr<Runner> replaying_runner(OwnLoop& loop, const Registry& registry, Note note) {
  return std::make_unique<ReplayingRunner>(loop, registry, std::move(note));
}

}  // namespace lockstep::embedded
