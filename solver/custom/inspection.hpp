// What a capture leaves out, or would get wrong.
#pragma once

#include <map>

#include <lockstep/core/capabilities.hpp>
#include <lockstep/core/cuda/call_watch.hpp>
#include <lockstep/core/cuda/foreign_stream.hpp>

namespace lockstep::custom {

/// How far a survey goes.
inline constexpr std::int64_t most_surveyed_steps = 10'000;
inline constexpr double watched_seconds = 0.25, captured_seconds = 1;

/// The user's own loop is wrong, however it is launched.
class StepFault : public CheckError {
 public:
  StepFault(std::string word, const std::string& detail) : CheckError(detail), verdict_(std::move(word)) {}
  [[nodiscard]] Finding finding() const { return {Finding::Harm::always, verdict_, what()}; }

 private:
  std::string verdict_;
};

/// The fault of a solver whose memory has changed while nothing should have run.
StepFault ran_while_captured();

/// Captures the steps of one run, in order, and watches the first few.
class Inspection {
 public:
  /// `host_waits` if the user's loop waits for the GPU in every step.
  Inspection(const ForeignStream& stream, bool host_waits) : stream_(stream), host_waits_(host_waits) {}

  /// One step, or a part of it that `subject` names. Throws `NotSupported` if no graph can replay it, and
  /// `StepFault` if the user's own loop is wrong too.
  Segment capture(const std::string& name, const std::string& subject, const std::function<void()>& enqueue);
  /// Likewise for a whole step that its framework captures, which `capture` returns.
  Segment of_framework(const std::function<Segment()>& capture);
  void next_step();
  /// Why none of the steps so far was watched; nothing if one was.
  [[nodiscard]] std::optional<std::string> why_blind() const;

 private:
  struct Source {
    std::size_t hash;
    std::int64_t step;
  };

  void check_sources(const Segment& captured, const SeenCalls& seen, const std::string& subject);

  const ForeignStream& stream_;
  bool host_waits_;
  std::int64_t step_ = 0;
  std::optional<CallWatch> watch_;
  std::optional<std::string> why_watch_is_blind_;
  std::map<std::pair<const std::byte*, std::size_t>, Source> sources_;
};

}  // namespace lockstep::custom
