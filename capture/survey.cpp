// `capture::survey` runs, watches and captures an adopted step, a Python step or a plan's `launch`
// operations, and returns a `Recording`. That holds the memory at step 0, the states that the program's own
// loop reached, and each step's launches and host waits. Steps that differ only in arguments share a form,
// which is stored once. A `Launch` holds no CUDA handle, so the search for the period and the verdicts are
// tested without a GPU. A `Capturer` is either Lockstep or the step's framework. All runs of an adopted
// program share its memory and host variables, so they take turns.
#include <algorithm>

#include <fmt/format.h>

#include <lockstep/capture/survey_parts.hpp>
#include <lockstep/core/cuda/device_memory.hpp>

namespace lockstep::capture {
namespace {

// How far a survey of the first steps goes, both when it watches and when it captures.
constexpr std::int64_t most_first_steps = 10'000;
constexpr double first_seconds = 0.25;

}  // namespace

Surveyed Survey::run() {
  const std::vector<const Op*>& calls = instance_->step.calls();
  if (calls.empty() ||
      !std::ranges::all_of(calls, [](const Op* op) { return body_of(*op).enqueue != nullptr; }))
    return {};
  for (const Op* op : calls) recording_.calls.push_back({op->name});
  recording_.start = snapshot();
  recording_.noting_hazards([&] {
    watch_own_loop();
    const auto is_recorded = std::mem_fn(&UserCall::is_recorded);
    for (bool done = false; !done && std::ranges::any_of(recording_.calls, is_recorded);)
      done = capture_steps();
    if (recording_.steps.size() == 0) return;
    recording_.repetition =
        host_variation_ ? Repetition{.variation = *host_variation_} : find_repetition(recording_, *this);
    if (capturer_.manages_state() && recording_.has_variation())
      recording_.repetition.frozen_value = find_frozen_value(recording_, *this);
  });
  restore_memory();
  if (others_) others_->restore();
  return {std::move(recording_), std::move(captures_)};
}

bool Survey::has_time(const Stopwatch& clock, std::int64_t steps) const {
  return is_whole() || (steps < most_first_steps && clock.seconds() < first_seconds);
}

Snapshot Survey::snapshot(SavedFor purpose) const {
  stream_.wait();
  return Snapshot(instance_->memory, purpose);
}

void Survey::restore_memory() const {
  stream_.wait();
  if (instance_) recording_.start.restore();
}

void Survey::rewind() {
  done_ = 0;
  warmed_up_.reset();
  if (!is_plan()) return restart();
  restore_memory();  // which the plan may only borrow
  instance_.reset();
  instance_ = program_.build();
  recording_.start = snapshot();
}

bool Survey::has_stopped() const {
  stream_.wait();
  if (!instance_->stop) return false;
  std::vector<std::byte> value(instance_->stop->value.bytes);
  device_memory::download(instance_->stop->value.data(), value);
  return instance_->stop->test(value.data());
}

std::int64_t Survey::length_if_stopped_after(std::int64_t steps) const {
  return std::min(2 * steps, program_.steps);
}

void Survey::leave_out(UserCall& call, std::int64_t step, const std::string& why) {
  call.is_recorded = false;
  call.contents.reset();
  if (recording_.not_captured) return;
  const std::string which = step > 0 ? fmt::format("step {}", step) : "the step";
  recording_.not_captured = is_plan() ? fmt::format("operation '{}' cannot be captured into a graph{}: {}",
                                                    call.name, step > 0 ? " in " + which : "", why)
                                      : fmt::format("{} cannot be captured: {}", which, why);
}

Surveyed survey(Program program, const Capturer& capturer) {
  return Survey(std::move(program), capturer).run();
}

}  // namespace lockstep::capture
