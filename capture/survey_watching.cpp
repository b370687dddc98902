#include <algorithm>

#include <lockstep/capture/survey_parts.hpp>
#include <lockstep/core/support/long_task.hpp>

namespace lockstep::capture {
namespace {

constexpr std::int64_t expected_steps = 11;  // a prime above every period, so that no phase is right by luck

}  // namespace

bool Survey::take_steps(std::int64_t fewest, std::int64_t until, const std::optional<CallWatch>& watch) {
  const LongTask task("watching the CUDA calls", until);
  for (const Stopwatch clock; done_ < until && (done_ < fewest || has_time(clock, done_));
       task.reached(done_)) {
    ++done_;
    auto next = recording_.calls.begin();
    for (const Op& op : instance_->step.ops()) {
      UserCall* call = std::holds_alternative<Call>(op.what) ? &*next++ : nullptr;
      if (watch && call != nullptr && call->seen.faults.empty()) {
        call->seen = watch->during([&] { stream_.launch(op); });
        call->step_of_fault = done_;
        recording_.has_workers = recording_.has_workers || call->seen.has_workers;
        for (const auto excused : {SeenCalls::Fault::allocates, SeenCalls::Fault::other}) {
          if (capturer_.manages_state()) call->seen.faults.erase(excused);
        }
      } else {
        stream_.launch(op);
      }
    }
    // Waits keep the clock and the progress true, and the first steps free of races with the host.
    constexpr std::int64_t steps_between_waits = 64;
    const bool waits = instance_->stop || !is_whole() || done_ <= expected_steps ||
                       done_ % steps_between_waits == 0 || done_ == until;
    if (waits && has_stopped()) return false;
  }
  return true;
}

void Survey::note_expected_state() {
  if (is_plan()) return;
  const Fields& now = recording_.expected[done_] = state();
  recording_.unchanged.clear();
  for (std::size_t i = 0; capturer_.manages_state() && i < now.size(); ++i) {
    if (recording_.start.is_current(i)) recording_.unchanged.push_back(now[i].name);
  }
}

void Survey::watch_own_loop() {
  // The first step may load and allocate. A plan that is built anew will do so again, so there it matters.
  std::optional<CallWatch> watch;
  if (is_plan()) watch.emplace(stream_.get().get());
  bool has_ended = !take_steps(1, 1, watch) || program_.steps == 1;
  note_expected_state();
  for (UserCall& call : recording_.calls) {
    if (!has_ended && !std::exchange(call.seen, {}).faults.empty()) needs_warm_up_ = true;
  }

  if (!watch) watch.emplace(stream_.get().get(), capturer_.where());
  recording_.not_watched = watch->why_blind();
  has_ended = has_ended || !take_steps(3, std::min(program_.steps, expected_steps), watch);
  note_expected_state();
  if (!is_plan() && recording_.can_rewind) {
    rewind();  // the first step will be captured, so it must be watched too
    has_ended = false;
  }

  // Without a way back, a step that has run can never be captured. If none can be, a second run is the only
  // check.
  const bool is_capturable = recording_.calls[0].seen.faults.empty();
  if (!has_ended && (recording_.can_rewind || !is_capturable)) {
    has_ended =
        !take_steps(recording_.promised_period > 0 ? recording_.enough_steps() : 0, program_.steps, watch);
    if (!recording_.can_rewind && !has_tolerance(recording_.expected.at(1))) note_expected_state();
  }
  length_ = has_ended ? length_if_stopped_after(done_) : program_.steps;
  end_is_unknown_ = !recording_.can_rewind && !has_ended && instance_->stop;
  watched_ = recording_.can_rewind && !has_ended ? done_ : length_;

  for (std::size_t i = 0; i < recording_.calls.size(); ++i) {
    UserCall& call = recording_.calls[i];
    call.why_not_capturable = call.seen.complaint();
    if (!call.seen.faults.empty())
      leave_out(call, call.step_of_fault > 2 ? call.step_of_fault : 0, call.why_not_capturable);
    if (!body_of(*instance_->step.calls()[i]).capturable) leave_out(call, 0, "it is not meant for one");
  }
}

}  // namespace lockstep::capture
