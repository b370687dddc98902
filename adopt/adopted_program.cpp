#include <fmt/format.h>

#include <lockstep/adopt/adopted_program.hpp>
#include <lockstep/adopt/derived_state.hpp>
#include <lockstep/adopt/run.hpp>
#include <lockstep/adopt/workload.hpp>
#include <lockstep/capture/described_steps.hpp>
#include <lockstep/capture/period.hpp>
#include <lockstep/core/count_step.hpp>
#include <lockstep/core/cuda/device_memory.hpp>

namespace lockstep::adopt {

AdoptedProgram::AdoptedProgram(const Definition& definition, const Settings& settings, Origin origin)
    : adopted_(*definition.adopted),
      origin_(origin),
      steps_(settings.whole("steps")),
      settings_(settings.at(Place::device)) {
  if (adopted_.setup) call("the setup", [&] { definition.adopted->setup(settings_, adopted_); });
  adopted_.tolerance = definition.tolerance;
  stream_.wait();
  const auto require = [&](bool holds, const char* rule) {
    if (!holds) throw InputError(fmt::format("the adopted program '{}' {}", adopted_.name, rule));
  };
  require(!adopted_.varies || can_rewind(), "varies, so it needs .reset or .seek to start again from step 0");
  require(!adopted_.framework || (adopted_.reset && !adopted_.varies),
          "captures itself, so it needs a reset, and must not vary");
  solver_ = solver_of(definition, adopted_);
  if (!solver_.state.empty()) return;
  try {
    solver_.state = derived_state(captures_from_start(), solver_);
  } catch (const NotSupported& reason) {
    throw InputError(fmt::format("the adopted program '{}' must name its arrays in .state, since {}",
                                 adopted_.name, reason.what()));
  }
  check_state(definition, solver_, Place::device);
}

capture::Steps AdoptedProgram::captures_from_start() {
  constexpr std::int64_t most_with_a_stop = 1024;
  capture::Recording recording{.can_rewind = false, .promised_period = adopted_.period};
  const std::int64_t most = adopted_.period > 0 ? recording.enough_steps()
                            : adopted_.stop     ? most_with_a_stop
                                                : steps_;
  for (std::int64_t step = 0; step < std::min(most, steps_); ++step) {
    try {
      recording.steps.add(capture::without_unused_bytes(
          capture::step_of(stream_.capture(adopted_.name, [this] { enqueue(); }))));
    } catch (const NotSupported& reason) {
      throw NotSupported(
          fmt::format("step {} cannot be captured before any has run: {}", position_, reason.what()));
    }
  }
  if (!can_rewind()) {
    const std::optional<capture::Pattern> pattern =
        capture::find_patterns(recording, recording.steps).shortest();
    if (!pattern) throw NotSupported("its steps do not repeat, and it has no .reset to go back to step 0");
    while (position_ % pattern->period != 0) stream_.capture_and_drop([this] { enqueue(); });
    position_ = 0;
  }
  go_to(0);
  return std::move(recording.steps);
}

void AdoptedProgram::call(const char* what, const std::function<void()>& code) const {
  const auto fail = [&](const std::string& thrown) {
    throw CheckError(fmt::format("{} of '{}' threw {}",
                                 what != nullptr ? what : fmt::format("step {}", position_), adopted_.name,
                                 thrown));
  };
  try {
    code();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(fmt::format("\"{}\"", error.what()));
  } catch (...) {
    fail("something that is not a std::exception");
  }
}

void AdoptedProgram::enqueue() {
  ++position_;
  call(nullptr, [this] { adopted_.step(stream_.get().get()); });
  if (adopted_.step_number != nullptr) stream_.launch(count_step(solver_.step_number));
}

Segment AdoptedProgram::capture_next(bool for_a_stream) try {
  const auto step = [this] { enqueue(); };
  const capture::Capture next = for_a_stream ? capturer_->capture_for_a_stream(adopted_.name, step)
                                             : capturer_->capture(adopted_.name, step, nullptr);
  capturer_->before_replay(next.ticket);
  // An audit compares several runs launch by launch.
  if (for_a_stream && recording()->has_workers)
    return stream_.bind(adopted_.name, capture::in_canonical_order(capture::step_of(next.segment)));
  return next.segment;
} catch (const NotSupported& reason) {
  throw NotSupported(fmt::format("step {} cannot be captured: {}", position_, reason.what()));
}

Segment AdoptedProgram::capture_unread(std::int64_t steps) try {
  return stream_.capture_unread(adopted_.name, [&] {
    for (std::int64_t step = 0; step < steps; ++step) enqueue();
  });
} catch (const NotSupported& reason) {
  throw NotSupported(fmt::format("a step up to {} cannot be captured: {}", position_, reason.what()));
}

const Segment& AdoptedProgram::segment(std::int64_t index) {
  const auto& [recording, captures] = surveyed_.value();
  if (index < std::ssize(captures)) return captures[index].segment;
  if (!later_segments_.contains(index))
    later_segments_.emplace(index, stream_.bind(adopted_.name, recording.steps.at(index)));
  return later_segments_.at(index);
}

bool AdoptedProgram::go_to(std::int64_t step) {
  const capture::Recording* known = recording();
  const bool can_capture = known != nullptr && !known->not_captured && !capturer_->manages_state();
  if (step > 0 && !adopted_.seek && !can_capture) return false;
  stream_.wait();
  if (adopted_.reset) call("the reset", adopted_.reset);
  if (adopted_.seek) call("the seek", [&] { adopted_.seek(step); });
  stream_.wait();

  // A capture moves the host variables on and runs nothing.
  std::int64_t to_skip = adopted_.seek ? 0 : step;
  if (!can_rewind())
    to_skip = known != nullptr && known->repetition.pattern
                  ? known->repetition.pattern->first_like(step - position_)
                  : 0;
  for (; to_skip > 0; --to_skip) stream_.capture_and_drop([this] { enqueue(); });
  position_ = step;
  return true;
}

void AdoptedProgram::record(capture::Extent extent) {
  // Without a way back, the steps of a short look would shift a host variable that matters only late.
  if (!can_rewind() && adopted_.period == 0) extent = capture::Extent::whole_case;
  is_recorded_whole_ = extent == capture::Extent::whole_case;
  later_segments_.clear();
  const bool counts = adopted_.step_number != nullptr;
  const Snapshot step_number = counts ? Snapshot({solver_.step_number.range()}) : Snapshot();
  if (counts) device_memory::fill(solver_.step_number.range().data(), 0, sizeof(std::int64_t));

  const Segment step(adopted_.name,
                     {launch(adopted_.name, [this](CUstream_st* /*stream*/) { enqueue(); }, {}, {})});
  capture::Program program{.recording = {.origin = origin_,
                                         .can_rewind = can_rewind(),
                                         .can_seek = adopted_.seek != nullptr,
                                         .declares_variation = adopted_.varies,
                                         .promised_period = adopted_.period},
                           .steps = steps_,
                           .extent = extent,
                           .build = [&] { return instance_of(solver_, step, adopted_.tolerance); },
                           .added_launches = counts ? 1U : 0U};
  if (can_rewind()) program.rewind = [this] { go_to(0); };
  capture::Recording& made = surveyed_.emplace(capture::survey(std::move(program), *capturer_)).recording;

  made.noting_hazards([&] { go_to(0); });
  made.start.restore();  // a reset may write to the device
  step_number.restore();
}

}  // namespace lockstep::adopt
