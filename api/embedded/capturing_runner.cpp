#include <lockstep/api/embedded/race.hpp>
#include <lockstep/api/embedded/runner.hpp>
#include <lockstep/capture/host_sources.hpp>
#include <lockstep/capture/nodes.hpp>
#include <lockstep/capture/user_stream.hpp>

namespace lockstep::embedded {
namespace {

class CapturingRunner final : public Runner {
 public:
  CapturingRunner(OwnLoop& loop, const Registry& registry, bool batches, Note note)
      : loop_(loop),
        registry_(registry),
        graphs_(registry.find("graph-step").make()),
        note_(std::move(note)),
        batches_(batches && !loop.solver().stop) {}

  [[nodiscard]] std::vector<std::string> strategies() const override {
    std::vector<std::string> names{batches_ ? "graph-batch" : "graph-step", "stream"};
    if (fusing_) names.insert(names.begin() + 1, fused_name);
    return names;
  }

  /// One whole step shows how many belong in a batch. Until a batch is checked, its nodes run one by one.
  bool prepare(cudaStream_t stream, std::int64_t most, bool checks) override {
    start_guarding();
    graphs_->use_stream(cuda::borrowed_stream(stream));
    const bool checks_now = batch_ > 0;
    std::optional<Unfit> unfit;
    const auto launch = [&](cuda::OwnedGraph graph, bool is_cut) {
      const Segment nodes = capture::read_graph(loop_.program().name, std::move(graph), kernels_);
      if (is_cut || !checks_now) launch_nodes(nodes, stream);
      if (is_cut || nodes.ops().empty()) return;
      if (checks_now) {
        unfit = check(nodes, stream);
        is_checked_ = true;
        return;
      }
      batches_ = batches_ && !capture::reads_host_memory(capture::step_of(nodes));
      launches_ = std::ssize(nodes.ops());
      batch_ = batches_ ? capture::steps_in_a_batch(nodes.ops().size()) : 1;
    };
    const auto outcome = take(stream, std::clamp<std::int64_t>(batch_ >> (attempts_ / 4), 1, most), launch);
    if (unfit) throw *unfit;
    if (is_checked_ || (batch_ > 0 && !checks)) return true;
    if (!outcome.culprit.empty() && culprit_.empty() && attempts_ >= most_attempts / 2)
      culprit_ = loop_.describe(outcome);
    if (++attempts_ < most_attempts) return false;
    throw Unfit{!culprit_.empty() ? culprit_
                : outcome.is_cut  ? "its launches are new in every step"
                                  : "the step queues nothing"};
  }

  /// It compares its code with the kernels itself.
  bool add_fusion(cudaStream_t stream, std::int64_t most) override try {
    if (!batches_)
      throw NotSupported(
          "without a period, it needs a step that has no stop condition and reads no host memory");
    fusing_ = fusing_strategy(registry_);
    use(fused_name);
    run(stream, std::min(most, Race::steps_of_a_lap));
    return fusing_ != nullptr;
  } catch (const NotSupported& reason) {
    why_not_fused = reason.what();
    return false;
  }

  [[nodiscard]] double host_seconds_of_fusion() const override {
    constexpr double of_a_launch = 5e-6;
    return of_a_launch * static_cast<double>(launches_);
  }

  void use(const std::string& strategy) override {
    fuses_ = strategy == fused_name;
    if (strategy == "stream") return capture_.reset();
    start_guarding();
  }

  void run(cudaStream_t stream, std::int64_t most) override {
    if (!capture_) return loop_.run(stream, most);
    graphs_->use_stream(cuda::borrowed_stream(stream));
    const capture::GuardedCapture::Launcher launch = [&](cuda::OwnedGraph graph, bool is_cut) {
      try {
        if (fuses_ && fusing_ && !is_cut) return fuse(std::move(graph), stream);
        graphs_->submit({capture::unread_graph(loop_.program().name, std::move(graph))});
      } catch (const DeviceError& error) {
        throw DeviceError(std::string("the latest steps have not run, perhaps since a copy or a memset of "
                                      "theirs has invalid arguments: ") +
                          error.what());
      }
    };
    for (const std::int64_t end = loop_.steps_done() + most; loop_.steps_done() < end && !loop_.stopped;) {
      const auto outcome = take(stream, next_batch(end - loop_.steps_done()), launch);
      if (outcome.is_cut) ++cuts_;
      if (!outcome.culprit.empty() && !std::exchange(has_noted_, true))
        note_(loop_.describe(outcome) + ", so such steps run as they are");
    }
  }

  [[nodiscard]] std::int64_t setbacks() const override { return cuts_ + graphs_->counters().instantiations; }

 private:
  static constexpr int most_attempts = 32;

  capture::GuardedCapture::Outcome take(cudaStream_t stream, std::int64_t steps,
                                        const capture::GuardedCapture::Launcher& launch) {
    const auto next = [&](cudaStream_t captured) {
      loop_.call(captured);
      return --steps > 0;
    };
    capture::GuardedCapture::Outcome outcome = capture_->run(stream, next, launch);
    loop_.test_stop(stream);
    return outcome;
  }

  /// Fused kernels take many steps at once, and a short rest would be run as it is.
  [[nodiscard]] std::int64_t next_batch(std::int64_t left) const {
    constexpr std::int64_t most_launches = 8192, fewest_steps = 8;
    if (!fuses_ || !fusing_) return std::min(batch_, left);
    const std::int64_t steps = std::clamp(most_launches / launches_ / fewest_steps * fewest_steps,
                                          fewest_steps, Race::steps_of_a_lap);
    return left < 2 * steps ? left : steps;
  }

  /// The nodes run in their order wherever they are cut, so a wrong end of a step would cost only speed. The
  /// program may have unloaded a module since the last batch, so no kernel is taken as known.
  void fuse(cuda::OwnedGraph graph, cudaStream_t stream) {
    capture::KernelTable kernels;
    const Segment nodes = capture::read_graph(loop_.program().name, std::move(graph), kernels);
    const std::span<const Op> ops = nodes.ops();
    Loop steps;
    for (std::size_t step = 0, first = 0; first < ops.size(); ++step) {
      const std::vector<std::size_t>& ends = capture_->step_ends();
      const std::size_t end = step + 1 < ends.size() ? std::min(ends[step], ops.size()) : ops.size();
      if (end == first) continue;
      Edges in_order(end - first);
      for (std::size_t i = 1; i < in_order.size(); ++i) in_order[i] = {static_cast<int>(i) - 1};
      const std::span own = ops.subspan(std::exchange(first, end), in_order.size());
      steps.cycle.push_back({Segment(nodes.name(), {own.begin(), own.end()}, std::move(in_order))});
    }
    if ((steps.max_passes = std::ssize(steps.cycle)) == 0) return;
    fusing_->use_stream(cuda::borrowed_stream(stream));
    try {
      fusing_->repeat(steps);
    } catch (const NotSupported& reason) {  // before it has queued anything
      why_not_fused = reason.what();
      fusing_.reset();
      launch_nodes(nodes, stream);
    }
  }

  std::optional<Unfit> check(const Segment& nodes, cudaStream_t stream) const try {
    const OwnLoop::Run one_by_one = [&] { return launch_nodes(nodes, stream), 1; };
    const std::array<OwnLoop::Run, 1> as_a_graph{[&] { return graphs_->submit({nodes}), 1; }};
    const std::array steps{capture::step_of(nodes)};
    const std::optional<std::string> difference = loop_.rehearse(stream, steps, one_by_one, as_a_graph)[0];
    if (!difference) return std::nullopt;
    return Unfit{"its graph differs from its launches at " + *difference + "; verify tells more"};
  } catch (const Unfit& unfit) {
    return unfit;
  }

  OwnLoop& loop_;
  const Registry& registry_;
  std::unique_ptr<Strategy> graphs_, fusing_;
  Note note_;
  capture::KernelTable kernels_;
  bool batches_;
  std::int64_t batch_ = 0;     ///< until a whole step has been seen
  std::int64_t launches_ = 0;  ///< of that step
  bool is_checked_ = false, fuses_ = false;
  int attempts_ = 0;
  std::string culprit_;
  std::int64_t cuts_ = 0;
  bool has_noted_ = false;
};

}  // namespace

std::unique_ptr<Runner> capturing_runner(OwnLoop& loop, const Registry& registry, bool batches, Note note) {
  return std::make_unique<CapturingRunner>(loop, registry, batches, std::move(note));
}

}  // namespace lockstep::embedded
