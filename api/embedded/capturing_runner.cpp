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
        graphs_(registry.find("graph-step").make()),
        note_(std::move(note)),
        batches_(batches && !loop.solver().stop) {}

  [[nodiscard]] std::vector<std::string> strategies() const override {
    return {batches_ ? "graph-batch" : "graph-step", "stream"};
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

  void use(const std::string& strategy) override {
    if (strategy == "stream") return capture_.reset();
    start_guarding();
  }

  void run(cudaStream_t stream, std::int64_t most) override {
    if (!capture_) return loop_.run(stream, most);
    graphs_->use_stream(cuda::borrowed_stream(stream));
    const capture::GuardedCapture::Launcher launch = [&](cuda::OwnedGraph graph, bool /*is_cut*/) {
      try {
        graphs_->submit({capture::unread_graph(loop_.program().name, std::move(graph))});
      } catch (const DeviceError& error) {
        throw DeviceError(std::string("the latest steps have not run, perhaps since a copy or a memset of "
                                      "theirs has invalid arguments: ") +
                          error.what());
      }
    };
    for (const std::int64_t end = loop_.steps_done() + most; loop_.steps_done() < end && !loop_.stopped;) {
      const auto outcome = take(stream, std::min(batch_, end - loop_.steps_done()), launch);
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
  std::unique_ptr<Strategy> graphs_;
  Note note_;
  capture::KernelTable kernels_;
  bool batches_;
  std::int64_t batch_ = 0;  ///< until a whole step has been seen
  bool is_checked_ = false;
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
