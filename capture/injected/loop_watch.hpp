#pragma once

#include <lockstep/capture/injected/traced_program.hpp>
#include <lockstep/capture/injected/window_maker.hpp>
#include <lockstep/capture/record/loop_clock.hpp>
#include <lockstep/capture/record/step_forms.hpp>

namespace lockstep::record {

/// Follows one loop of the program: it chooses the window, takes the checksums, and times the steps.
class LoopWatch {
 public:
  /// How sure it is that a call comes after the last step.
  enum class Sign { weak, strong };

  LoopWatch(TracedProgram& program, std::string step_start)
      : program_(program), step_start_(std::move(step_start)) {}

  /// `step` counts from 1. Unless the loop `is_confirmed`, it may yet prove to be part of a longer one. True
  /// if a window has just been completed.
  bool begin_step(std::int64_t step, bool is_confirmed);
  /// Before such a call. False if the sign is ignored, since the loop has outlived too many.
  bool may_end(Sign sign);
  [[nodiscard]] bool seems_to_have_ended() const { return kernels_at_sign_.has_value(); }
  void add(const Operation& operation, bool splits);
  void note_wait(double idle_seconds);
  void drop_window_in_progress() { maker_.reset(); }

  /// Null outside the window.
  [[nodiscard]] WindowMaker* maker() const { return maker_.get(); }
  [[nodiscard]] bool has_window() const { return window_.steps() > 0; }
  /// Whether it has all that `--stop` waits for.
  [[nodiscard]] bool has_enough() const { return !wants_window_ && outside_.steps() >= window_.steps(); }
  void describe(RecordedRun& run) const;

 private:
  [[nodiscard]] LoopClock& clock() { return maker_ ? inside_ : outside_; }
  [[nodiscard]] LoopClock::Moment now() const { return {program_.seconds(), step_ - 1}; }
  [[nodiscard]] std::int64_t steps_for_a_window() const;
  void open_window();
  void close_window(bool has_left_loop);
  [[nodiscard]] Checksums checksums(std::int64_t steps_done) const;

  TracedProgram& program_;
  std::string step_start_;
  std::int64_t step_ = 0, first_step_ = 0;
  double first_host_seconds_ = 0, last_host_seconds_ = 0;
  StepForms forms_{program_.code.kernels()};
  LoopClock inside_, outside_;  ///< the window, whose steps are slower

  std::unique_ptr<WindowMaker> maker_;
  Window window_;
  std::set<std::size_t> forms_in_maker_, forms_in_window_;
  std::int64_t wanted_steps_ = 0;
  int attempts_ = 0;
  bool wants_window_ = true;

  std::vector<Checksums> checksums_;
  std::optional<Checksums> last_;               ///< if the present step has seemed to be the last
  std::optional<std::size_t> kernels_at_sign_;  ///< that were known when it first did
  int weak_signs_ = 0;
};

}  // namespace lockstep::record
