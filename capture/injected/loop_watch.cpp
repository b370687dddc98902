#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include <lockstep/capture/injected/loop_watch.hpp>

namespace lockstep::record {
namespace {

constexpr std::int64_t steps_to_measure = 2;
/// After a long set-up, the finder seldom looks again.
constexpr std::int64_t steps_to_confirm = 16;
constexpr int most_attempts = 3, most_weak_signs = 64;

}  // namespace

bool LoopWatch::begin_step(std::int64_t step, bool is_confirmed) {
  if (step == step_) return false;  // its first launch has failed
  const std::optional<std::size_t> form = step_ > 0 ? forms_.end_step(step_) : std::nullopt;
  if (form && maker_) forms_in_maker_.insert(*form);
  last_host_seconds_ = program_.host_seconds;
  if (std::exchange(step_, step) == 0)
    std::tie(first_step_, first_host_seconds_) = std::pair(step, last_host_seconds_);
  last_.reset();
  kernels_at_sign_.reset();
  clock().begin_step(now());

  const std::int64_t asked = program_.request.first_step;
  const std::int64_t kept = maker_ ? maker_->window.steps() : 0;
  const bool opens = wants_window_ && !maker_ &&
                     (asked > 0 ? step >= asked : is_confirmed || step - first_step_ >= steps_to_confirm);
  const bool measures = maker_ && wanted_steps_ == 0 && kept >= steps_to_measure;
  const auto is_complete = [&] {
    return maker_ && ((wanted_steps_ > 0 && kept >= wanted_steps_) || maker_->is_full());
  };
  const bool takes_checksums = opens || std::has_single_bit(static_cast<std::uint64_t>(step - 1));
  bool has_closed = false;
  if (!clock().is_running() || measures || is_complete() || takes_checksums) {
    program_.while_idle([&] {
      const LoopClock::Moment idle_since = now();
      clock().stop(idle_since);
      if (measures) wanted_steps_ = steps_for_a_window();
      if ((has_closed = is_complete())) close_window(false);
      if (takes_checksums) checksums_.push_back(checksums(step - 1));
      if (opens) open_window();
      clock().start(idle_since);
    });
  }
  if (maker_) maker_->begin_step();
  return has_closed;
}

/// Enough for a steady time, and few enough to be replayed often. Few lengths are possible, so that two runs
/// mostly choose the same.
std::int64_t LoopWatch::steps_for_a_window() const {
  constexpr double enough_seconds = 0.03, long_step_seconds = 0.05;
  constexpr std::size_t most_steps = 512, most_operations = 8192;
  const double seconds = std::max(inside_.step_seconds(), enough_seconds / most_steps);
  // Two streams that take turns with two arrays may first race in their fifth launch.
  const std::size_t fewest = seconds > long_step_seconds ? 2 : 8;
  const std::size_t operations = maker_->window.operations.size() / maker_->window.steps() + 1;
  const std::size_t steps = std::min(static_cast<std::size_t>(std::llround(enough_seconds / seconds)),
                                     most_operations / operations);
  return static_cast<std::int64_t>(std::bit_floor(std::max(steps, fewest)));
}

void LoopWatch::open_window() {
  ++attempts_;
  wanted_steps_ = program_.request.window;
  forms_in_maker_.clear();
  maker_ = std::make_unique<WindowMaker>(step_, program_);
  for (const auto& [handle, texture] : program_.textures) maker_->add_texture(texture);
}

void LoopWatch::close_window(bool has_left_loop) {
  const std::int64_t kept = maker_->window.steps();
  const bool is_short = has_left_loop && (kept < steps_to_measure || 4 * kept < wanted_steps_);
  wants_window_ = is_short && attempts_ < most_attempts && program_.request.first_step == 0;
  if (kept > window_.steps() && !maker_->window.operations.empty()) {
    window_ = maker_->finish(has_left_loop);
    forms_in_window_ = forms_in_maker_;
  }
  maker_.reset();
}

bool LoopWatch::may_end(Sign sign) {
  if (step_ == 0) return false;
  // A kernel that runs once in many steps is no reason to cut short the window that the user has asked for.
  const Request& request = program_.request;
  const bool closes = maker_ && (sign == Sign::strong ||
                                 (attempts_ < most_attempts && request.window + request.first_step == 0));
  if (last_ && !closes) return true;
  if (sign == Sign::weak && ++weak_signs_ > most_weak_signs) return false;
  const double idle_seconds = program_.host_seconds - last_host_seconds_;
  return program_.while_idle([&] {
    clock().note_wait(program_.seconds(), idle_seconds);
    if (closes) close_window(true);
    if (!last_) last_ = checksums(step_);
    if (!kernels_at_sign_) kernels_at_sign_ = program_.code.kernels().size();
  });
}

void LoopWatch::add(const Operation& operation, bool splits) {
  if (step_ > 0) forms_.add(operation, splits);
  // One of the loop's own kernels shows that the step has not ended.
  if (last_ && operation.kind == Operation::Kind::kernel && operation.launch.kernel < kernels_at_sign_)
    last_.reset();
}

void LoopWatch::note_wait(double idle_seconds) {
  clock().note_wait(program_.seconds(), idle_seconds);
  if (maker_) maker_->note_wait();
}

Checksums LoopWatch::checksums(std::int64_t steps_done) const {
  program_.downloads.collect();  // which also learns what the process has mapped since
  return {steps_done, program_.checksummer.of(program_.memory)};
}

void LoopWatch::describe(RecordedRun& run) const {
  run.step_start = step_start_;
  run.steps = step_;
  run.window = window_;
  run.modules = program_.code.modules_for(window_);
  forms_.describe(forms_in_window_, run);
  run.step_seconds =
      (outside_.steps() >= std::min(inside_.steps(), steps_to_measure) && outside_.steps() > 0 ? outside_
                                                                                               : inside_)
          .step_seconds();
  const auto timed_steps = static_cast<double>(std::max<std::int64_t>(step_ - first_step_, 1));
  run.host_seconds = std::min((last_host_seconds_ - first_host_seconds_) / timed_steps, run.step_seconds);
  run.checksums = checksums_;
  if (last_) run.checksums.push_back(*last_);
}

}  // namespace lockstep::record
