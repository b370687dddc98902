#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/count_step.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/difference.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/solver/custom/adopted_program.hpp>
#include <lockstep/solver/custom/frozen_argument.hpp>
#include <lockstep/solver/custom/inspection.hpp>
#include <lockstep/solver/custom/workload.hpp>

namespace lockstep::custom {
namespace {

constexpr std::int64_t repeated_steps = 11;  // a prime above every period, so that no phase is right by luck
constexpr double no_limit = std::numeric_limits<double>::infinity();

}  // namespace

AdoptedProgram::AdoptedProgram(const Definition& definition, const Settings& settings)
    : adopted_(*definition.adopted),
      steps_(settings.whole("steps")),
      stream_(has_framework() ? ForeignStream::for_frameworks() : ForeignStream()) {
  if (adopted_.setup) call("the setup", [&] { definition.adopted->setup(settings, adopted_); });
  adopted_.tolerance = definition.tolerance;
  stream_.wait();
  const auto require = [&](bool holds, const char* rule) {
    if (!holds) throw InputError(fmt::format("the adopted program '{}' {}", adopted_.name, rule));
  };
  require(adopted_.step != nullptr, "has no step");
  require(!adopted_.varies || can_rewind(), "varies, so it needs .reset or .seek to start again from step 0");
  require(!has_framework() || (adopted_.reset && !adopted_.varies),
          "captures itself, so it needs a reset, and must not vary");
  solver_ = {{}, adopted_.state, adopted_.stop};
  if (adopted_.step_number != nullptr)
    solver_.step_number = Array<std::int64_t>::borrowed(Place::device, adopted_.step_number, 1);
  check_state(definition, solver_, Place::device);
  for (const StateArray& array : solver_.state)
    require(array.range.buffer->is_borrowed(), "must name its state with borrow");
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

Segment AdoptedProgram::capture_by_framework() try {
  ++position_;
  const Framework::Capture capture = adopted_.framework->capture(stream_.get().get());
  latest_ticket_ = capture.ticket;
  return stream_.read(adopted_.name, capture.graph);
} catch (const UnjoinedCapture&) {
  throw not_joined();
}

void AdoptedProgram::before_replay(std::int64_t ticket) {
  if (ticket != 0) adopted_.framework->before_replay(stream_.get().get(), ticket);
}

void AdoptedProgram::prepare_replay(std::optional<std::int64_t> steps_done) {
  if (has_framework())
    before_replay(steps_done ? tickets_.at(pattern_.value().first_like(*steps_done)) : latest_ticket_);
}

Segment AdoptedProgram::capture(bool as_on_a_stream) try {
  if (has_framework()) return capture_by_framework();
  const auto step = [this] { enqueue(); };
  return as_on_a_stream ? stream_.capture_as_on_a_stream(adopted_.name, step)
                        : stream_.capture(adopted_.name, step);
} catch (const NotSupported& reason) {
  throw NotSupported(fmt::format("step {} cannot be captured: {}", position_, reason.what()));
}

bool AdoptedProgram::go_to(std::int64_t step) {
  // A framework's capture does not move its random generator on.
  const bool can_capture = survey_ && !survey_->not_captured && !has_framework();
  if (step > 0 && !adopted_.seek && !can_capture) return false;
  stream_.wait();
  if (adopted_.reset) call("the reset", adopted_.reset);
  if (adopted_.seek) call("the seek", [&] { adopted_.seek(step); });
  stream_.wait();
  // A capture moves the host variables on and runs nothing.
  std::int64_t to_skip = adopted_.seek ? 0 : step;
  if (!can_rewind())
    to_skip = pattern_ ? ((step - position_) % pattern_->period + pattern_->period) % pattern_->period : 0;
  for (; to_skip > 0; --to_skip) stream_.capture_and_drop([this] { enqueue(); });
  position_ = step;
  return true;
}

const Segment& AdoptedProgram::captured(std::int64_t steps_done) const {
  return captures_.value().at(steps_done);
}

void AdoptedProgram::restart(const Memory& start) {
  go_to(0);
  memory().write(start);
}

bool AdoptedProgram::take_steps(std::int64_t until, double seconds, const CallWatch* watch) {
  const SolverMemory own = memory();
  const auto step = [&](CUstream_st* /*stream*/) {
    if (watch == nullptr || !seen_.faults.empty()) return enqueue();
    seen_ = watch->during([this] { enqueue(); });
    if (has_framework()) seen_.faults.erase(SeenCalls::Fault::allocates);
  };
  for (const Stopwatch clock; position_ < until && clock.seconds() < seconds;) {
    stream_.launch(launch(adopted_.name, step, {}, {}));
    if (own.has_stopped()) return false;
  }
  return true;
}

std::size_t AdoptedProgram::contents_index(const Segment& step) const {
  const Call::Contents now = contents_of(step);
  const auto known = std::find_if(contents_.begin(), contents_.end(), [&](const Call::Contents& one) {
    return one.kernels.size() == now.kernels.size() && one.copies == now.copies;
  });
  return known - contents_.begin();
}

void AdoptedProgram::find_pattern_of_framework(StepSurvey& survey, const Memory& start) {
  const SolverMemory own = memory();
  const Rerun rerun{[this] { go_to(0); }, [this](std::int64_t step) { before_replay(tickets_.at(step)); }};
  captures_->allow_for_padding(own, start, 0, &rerun);
  if (captures_->pattern()) return;
  const FrozenArgumentSearch search(captures_->steps(), own, start, rerun);
  if (search.is_repeatable())
    survey.fault = frozen(search.culprit().value_or(captures_->variation())).finding();
}

void AdoptedProgram::capture_steps(StepSurvey& survey, const Memory& start, std::int64_t most) {
  const std::int64_t fewest =
      can_rewind() ? std::min(steps_, Repetition::enough_steps) : position_ + Repetition::enough_steps;
  const Memory before = memory().read();
  CapturedSteps& captures = captures_.emplace(position_, can_rewind());
  bool launches = false;
  try {
    if (has_framework()) {
      // In the first captures its allocator fills a new pool, and so gives out other addresses than later.
      while (position_ < std::min<std::int64_t>(steps_, 2)) capture_by_framework();
      restart(start);
    }
    Inspection inspection(stream_, solver_.stop.has_value());
    for (const Stopwatch clock;
         position_ < fewest || (position_ < std::min(steps_, most) && clock.seconds() < captured_seconds);
         inspection.next_step()) {
      const Segment step = has_framework()
                               ? inspection.of_framework([this] { return capture_by_framework(); })
                               : inspection.capture(adopted_.name, "the step", [this] { enqueue(); });
      captures.add(step);
      tickets_.push_back(latest_ticket_);
      if (contents_by_step_.emplace_back(contents_index(step)) == contents_.size())
        contents_.push_back(contents_of(step));
      launches = launches || step.ops().size() > (adopted_.step_number != nullptr ? 1 : 0);
    }
    if (!survey.not_watched) survey.not_watched = inspection.why_blind();
    if (memory().read() != before) throw ran_while_captured();
    if (!launches) survey.not_captured = "the step queues nothing on the stream that it is given";
  } catch (const StepFault& fault) {
    survey.fault = fault.finding();
    survey.not_captured = fault.what();
  } catch (const NotSupported& reason) {
    survey.not_captured = fmt::format("step {} cannot be captured: {}", position_, reason.what());
  }
  if (survey.not_captured) return contents_.clear();

  captures.conclude(can_rewind() && position_ == steps_);
  if (has_framework()) {
    find_pattern_of_framework(survey, start);
  } else if (!adopted_.varies) {
    captures.allow_for_padding(memory(), start, 0);
  }
  survey.prepares_replays = std::ranges::any_of(tickets_, [](std::int64_t ticket) { return ticket != 0; });
  pattern_ = captures.pattern();
  if (!pattern_) survey.variation = captures.variation();
  const Call::Contents& usual = contents_.at(contents_by_step_.at(contents_by_step_.size() / 2));
  survey.summary = fmt::format("{} and {}; {}", counted(std::ssize(usual.kernels), "kernel"),
                               counted(usual.copies, "other node"), captures.summary());
  survey.steps_of_all_forms = captures.steps_of_all_forms();
}

void AdoptedProgram::examine(StepSurvey& survey) {
  if (adopted_.step_number != nullptr)
    device_memory::fill(solver_.step_number.range().data(), 0, sizeof(std::int64_t));
  const Memory start = memory().read();
  const Fields first_values = has_framework() ? memory().state() : Fields();

  // The first run is the program's own: nothing has been reset or captured. Its first step may load and
  // allocate.
  bool goes_on = take_steps(1, no_limit);
  std::map<std::int64_t, Fields> first_run{{1, memory().state()}};
  {
    const CallWatch watch(has_framework() ? adopted_.framework->where : nullptr);
    survey.not_watched = watch.why_blind();
    goes_on = goes_on && take_steps(std::min<std::int64_t>(steps_, 3), no_limit, &watch) &&
              take_steps(std::min(steps_, repeated_steps), 2 * watched_seconds, &watch);
    first_run[position_] = memory().state();
    if (can_rewind()) restart(start);
    // Without a way back, the captures must follow these steps, and only a second run can check them.
    if (goes_on || can_rewind())
      take_steps(std::min(steps_, most_surveyed_steps) / (can_rewind() ? 1 : 2), watched_seconds, &watch);
    if (!can_rewind() && !adopted_.tolerance) first_run[position_] = memory().state();
  }
  // Every capture of a framework is also run, which should take no longer than capturing.
  const auto affordable = static_cast<std::int64_t>(captured_seconds / watched_seconds) * position_;
  if (!seen_.faults.empty()) survey.not_captured = "the step cannot be captured: " + seen_.complaint();
  if (can_rewind()) restart(start);
  if (!survey.not_captured)
    capture_steps(survey, start,
                  has_framework() ? std::min(affordable, most_surveyed_steps) : most_surveyed_steps);
  std::optional<std::string> unchanged;
  if (has_framework()) {
    if (survey.not_captured && !survey.fault)
      throw fault_of_calls(seen_).value_or(not_captured(*survey.not_captured));
    unchanged = unchanged_arrays(first_values, first_run.rbegin()->second, first_run.rbegin()->first);
    if (unchanged) survey.warning = {Finding::Harm::none, "warning", *unchanged};
    if (unchanged && survey.variation && survey.fault) survey.fault->detail += ". Also, " + *unchanged;
  }

  if (survey.variation && !can_rewind()) {
    survey.not_repeatable =
        *survey.variation + ". Give .reset or .seek, so that it can start again from step 0, and set .varies";
  }
  // The run of one step shifts any period that nothing puts back.
  for (const auto& [steps, state] : first_run) {
    if (survey.not_repeatable || survey.fault) break;
    restart(start);
    take_steps(steps, no_limit);
    const auto difference = first_difference(state, memory().state());
    if (!difference) continue;
    survey.may_race = !survey.not_captured;
    survey.not_repeatable = fmt::format(
        "two runs of {} from the same state differ at {}. Name every array that carries over in .state, and "
        "put every host variable back in .reset. If it sums floating-point numbers with atomics, {} {}",
        counted(steps, "step"), difference->describe(), adopted_.tolerance ? "check" : "set",
        has_framework() ? "the tolerance (rtol in Python)" : ".tolerance");
    if (unchanged) *survey.not_repeatable += ". Also, " + *unchanged;
  }
}

const StepSurvey& AdoptedProgram::survey() {
  if (survey_) return *survey_;
  StepSurvey survey{.declares_variation = adopted_.varies, .can_seek = adopted_.seek != nullptr};
  const auto noting_faults = [&](const std::function<void()>& work) {
    try {
      work();
    } catch (const StepFault& fault) {
      survey.fault = fault.finding();
      survey.not_captured = fault.what();
    } catch (const CheckError& error) {
      survey.not_repeatable = error.what();
    }
  };
  const Memory found = memory().read();
  noting_faults([&] { examine(survey); });
  noting_faults([&] { restart(found); });
  return survey_.emplace(std::move(survey));
}

}  // namespace lockstep::custom
