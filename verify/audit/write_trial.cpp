#include <lockstep/capture/record/replay.hpp>
#include <lockstep/verify/audit/code.hpp>

namespace lockstep::audit {
namespace {

/// Keeps the contents of a range after each of two operations, which are counted through the whole run.
class WriteTrial final : public Stepper {
 public:
  WriteTrial(const Subject& subject, const ptx::Hazard& race, Range range)
      : Stepper(subject), race_(race), range_(std::move(range)) {}

  Contents contents;

 private:
  void run_plan(const Segment& plan) override {
    for (const Op& op : plan.ops()) {
      run_op(op);
      if (done_ == race_.earlier || done_ == race_.operation) contents.push_back(read<std::byte>(range_));
      ++done_;
    }
  }

  const ptx::Hazard& race_;
  Range range_;
  std::size_t done_ = 0;
};

}  // namespace

// The two may lie in different steps, which no order of one step's operations would swap.
bool writes_differ(const Subject& subject, const ptx::Hazard& race) {
  const record::Replay& replay = *subject.workload.replay();
  const std::uint64_t first = race.bytes.first();
  const std::optional<Range> range =
      replay.keeps_waits() ? replay.range_at(first, race.bytes.last() + 1) : std::nullopt;
  if (!range) return false;
  const std::vector<std::size_t>& starts = replay.run().window.step_starts;
  Subject whole = subject;
  whole.steps =
      std::min(std::ranges::upper_bound(starts, race.operation) - starts.begin() + 1, std::ssize(starts));
  WriteTrial trial(whole, race, *range);
  trial.run_steps();
  for (std::size_t at = 0; at < range->bytes; ++at) {
    if (trial.contents.at(0)[at] != trial.contents.at(1)[at] &&
        race.bytes.has_any(first + at, first + at + 1))
      return true;
  }
  return false;
}

}  // namespace lockstep::audit
