#pragma once

#include <lockstep/core/capabilities.hpp>
#include <lockstep/solver/custom/definition.hpp>

namespace lockstep::custom {

/// Watches and captures the calls in a user's plan, step after step. That runs their host code, so it uses
/// solvers of its own. It needs a GPU.
class CallSurvey {
 public:
  CallSurvey(const std::function<Solver()>& build, std::int64_t steps,
             const std::optional<Tolerance>& tolerance);

  [[nodiscard]] const StepSurvey& found() const { return found_; }
  /// Another plan from the same `build`, whose calls know what was found.
  [[nodiscard]] Plan annotated(const Plan& plan) const;

 private:
  struct Facts {
    std::optional<Call::Contents> contents{};
    std::string why_not_capturable{}, variation{};
    bool is_readable = true;
  };

  void watch(const Solver& solver);
  /// False if it has met a call that it must leave out, and must start again.
  bool capture(const Solver& solver);
  void leave_out(Facts& facts, const Op& op, const std::string& why);

  std::int64_t steps_;
  std::optional<Tolerance> tolerance_;
  std::vector<Facts> calls_;
  bool needs_warm_up_ = false, host_waits_ = false;
  StepSurvey found_;
};

}  // namespace lockstep::custom
