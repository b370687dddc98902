#include <utility>

#include <lockstep/capture/record/loop_clock.hpp>

namespace lockstep::record {

void LoopClock::start(Moment now) {
  start_ = level_ = now;
  steps_done_ = now.steps_done;
}

void LoopClock::stop(Moment now) {
  level_ = now;
  earlier_ = total();
  start_.reset();
}

void LoopClock::begin_step(Moment now) {
  steps_done_ = now.steps_done;
  waited_in_last_step_ = std::exchange(has_waited_, false);
  if (waited_in_last_step_) level_ = now;
}

// In a loop that does not wait, this may be the wait after its last step. What the host has done just before,
// such as computing a reference, must not count.
void LoopClock::note_wait(double seconds, double idle_seconds) {
  constexpr double most_idle_share = 0.05;
  if (std::exchange(has_waited_, true) || waited_in_last_step_ || !start_) return;
  if (idle_seconds <= most_idle_share * (seconds - start_->seconds)) level_ = {seconds, steps_done_ + 1};
}

LoopClock::Moment LoopClock::total() const {
  if (!start_) return earlier_;
  return {earlier_.seconds + level_.seconds - start_->seconds,
          earlier_.steps_done + level_.steps_done - start_->steps_done};
}

double LoopClock::step_seconds() const {
  return steps() > 0 ? total().seconds / static_cast<double>(steps()) : 0;
}

}  // namespace lockstep::record
