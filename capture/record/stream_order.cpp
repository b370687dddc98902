#include <algorithm>
#include <iterator>

#include <lockstep/capture/record/stream_order.hpp>

namespace lockstep::record {
namespace {

StreamOrder::Operations united(const StreamOrder::Operations& a, const StreamOrder::Operations& b) {
  StreamOrder::Operations both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

}  // namespace

StreamOrder::Operations StreamOrder::ahead_of(const Stream& stream) const {
  using enum Stream::Kind;
  Operations ahead = streams_.contains(stream) ? streams_.at(stream) : joined_;
  for (const auto& [other, last] : streams_) {
    if ((stream.kind == legacy && other.kind == blocking) ||
        (stream.kind == blocking && other.kind == legacy))
      ahead = united(ahead, last);
  }
  return ahead;
}

void StreamOrder::queue(const Stream& stream, Operations last) { streams_[stream] = std::move(last); }

void StreamOrder::record_event(std::uint64_t event, const Stream& stream) {
  queue(stream, events_[event] = ahead_of(stream));
}

void StreamOrder::wait_for_event(const Stream& stream, std::uint64_t event) {
  queue(stream, united(ahead_of(stream), events_[event]));
}

// Whatever has been queued since the last join comes after it.
void StreamOrder::join_all() {
  if (streams_.empty()) return;
  joined_.clear();
  for (const auto& [stream, last] : streams_) joined_ = united(joined_, last);
  streams_.clear();
  events_.clear();
}

}  // namespace lockstep::record
