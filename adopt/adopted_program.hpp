#pragma once

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/adopt/definition.hpp>
#include <lockstep/capture/survey.hpp>

namespace lockstep::adopt {

/// An adopted program, set up for one case. Its host variables move on with every call of its step, captured
/// or not, so it keeps count of where they stand.
class AdoptedProgram {
 public:
  /// Calls the program's `setup`, and checks its state.
  AdoptedProgram(const Definition& definition, const Settings& settings, Origin origin);

  [[nodiscard]] const std::string& name() const { return adopted_.name; }
  /// Without a step.
  [[nodiscard]] const Solver& solver() const { return solver_; }
  /// Those that its `setup` was given.
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const StepCost& cost() const { return adopted_.cost; }
  [[nodiscard]] const capture::Capturer& capturer() const { return *capturer_; }

  /// Runs and captures steps, and leaves the program as it found it. No run may hold its memory.
  void record(capture::Extent extent);
  [[nodiscard]] bool is_recorded_whole() const { return is_recorded_whole_; }
  /// Null until then.
  [[nodiscard]] const capture::Recording* recording() const {
    return surveyed_ ? &surveyed_->recording : nullptr;
  }
  /// Of a recorded step that is part of the pattern.
  [[nodiscard]] const Segment& segment(std::int64_t index);
  [[nodiscard]] std::int64_t ticket(std::int64_t index) const {
    return surveyed_.value().captures.at(index).ticket;
  }

  /// Queues the next step on the capturer's stream.
  void enqueue();
  /// The next step, ready to be launched once. Throws `NotSupported` if it cannot be captured.
  Segment capture_next(bool for_a_stream);
  /// Likewise for several steps, as one graph whose nodes are not read.
  Segment capture_unread(std::int64_t steps);
  /// Puts the host variables where they stand after `step` steps. False if only taking the steps leads there.
  bool go_to(std::int64_t step);

 private:
  /// Runs the user's code, and says so in whatever it throws.
  void call(const char* what, const std::function<void()>& code) const;
  /// Those of the whole case, or of its period. Nothing runs, and the host variables end at step 0.
  capture::Steps captures_from_start();
  [[nodiscard]] bool can_rewind() const { return adopted_.reset || adopted_.seek; }

  Adopted adopted_;
  Origin origin_;
  std::int64_t steps_;
  Settings settings_;
  Solver solver_;
  std::unique_ptr<capture::Capturer> capturer_ =
      capture::Capturer::make(adopted_.framework, adopted_.has_per_thread_stream);
  const capture::UserStream& stream_ = capturer_->stream();
  std::int64_t position_ = 0;
  std::optional<capture::Surveyed> surveyed_;
  std::map<std::int64_t, Segment> later_segments_;  ///< than the survey has kept, by index
  bool is_recorded_whole_ = false;
};

}  // namespace lockstep::adopt
