#include <array>

#include <lockstep/strategies/device_strategy.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/stream_schedule.hpp>

namespace lockstep {
namespace {

/// Spreads the independent operations of each segment over streams, and joins them with events.
class MultiStream final : public DeviceStrategy {
 public:
  using DeviceStrategy::DeviceStrategy;

 private:
  void queue(const Plan& plan) override {
    for (const Segment& segment : plan) submit_spread(segment);
  }

  void submit_spread(const Segment& segment) {
    const std::vector<StreamSlot> schedule =
        schedule_streams(segment.edges(), static_cast<int>(others_.size()) + 1);
    while (events_.size() < schedule.size()) events_.emplace_back(cuda::Event::Use::ordering);
    for (std::size_t i = 0; i < schedule.size(); ++i) {
      const StreamSlot& slot = schedule[i];
      const cuda::Stream& stream = slot.stream == 0 ? stream_ : others_.at(slot.stream - 1);
      for (const int earlier : slot.waits) stream.wait_for(events_[earlier]);
      counters_.stream_waits += static_cast<std::int64_t>(slot.waits.size());
      if (slot.op != StreamSlot::none) cuda::launch(segment.ops()[slot.op], stream.get(), counters_);
      if (slot.records) stream.record(events_[i]);
    }
  }

  std::array<cuda::Stream, 3> others_;
  std::vector<cuda::Event> events_;
};

}  // namespace

const StrategyFactory make_multi_stream = construct<MultiStream>;

}  // namespace lockstep
