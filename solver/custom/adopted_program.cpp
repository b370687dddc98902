#include <algorithm>
#include <limits>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/count_step.hpp>
#include <lockstep/core/cuda/call_watch.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/difference.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/solver/custom/adopted_program.hpp>
#include <lockstep/solver/custom/run.hpp>
#include <lockstep/solver/custom/workload.hpp>

namespace lockstep::custom {
namespace {

constexpr std::int64_t repeated_steps = 11;  // a prime above every period, so that no phase is right by luck
constexpr std::int64_t most_surveyed_steps = 10'000;
constexpr double watched_seconds = 0.25, captured_seconds = 2;
constexpr double no_limit = std::numeric_limits<double>::infinity();

/// A replay does not run the host code that refills what a copy reads.
class HostSources {
 public:
  /// Throws `NotSupported` if a copy of `step` reads other bytes than an earlier one from the same place.
  void require_unchanged(const Segment& step) {
    for (const Op& op : step.ops()) {
      const std::span<const std::byte> source = captured_node(op)->host_source;
      if (source.empty()) continue;
      const std::size_t hash =
          std::hash<std::string_view>()({reinterpret_cast<const char*>(source.data()), source.size()});
      if (hashes_.try_emplace({source.data(), source.size()}, hash).first->second != hash) {
        throw NotSupported(
            "it has a memcpy node from page-locked memory that the host changes between steps, which a graph "
            "would read too late; pass the value as an argument of a kernel, or keep it on the device");
      }
    }
  }

 private:
  std::map<std::pair<const std::byte*, std::size_t>, std::size_t> hashes_;
};

}  // namespace

AdoptedProgram::AdoptedProgram(const Definition& definition, const Settings& settings)
    : adopted_(*definition.adopted), steps_(settings.whole("steps")) {
  if (adopted_.setup) call("the setup", [&] { definition.adopted->setup(settings, adopted_); });
  adopted_.tolerance = definition.tolerance;
  stream_.wait();
  const auto require = [&](bool holds, const char* rule) {
    if (!holds) throw InputError(fmt::format("the adopted program '{}' {}", adopted_.name, rule));
  };
  require(adopted_.step != nullptr, "has no step");
  require(!adopted_.varies || can_rewind(), "varies, so it needs .reset or .seek to start again from step 0");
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

Segment AdoptedProgram::capture() try {
  return stream_.capture(adopted_.name, [this] { enqueue(); });
} catch (const NotSupported& reason) {
  throw NotSupported(fmt::format("step {} cannot be captured: {}", position_, reason.what()));
}

bool AdoptedProgram::go_to(std::int64_t step) {
  const bool can_capture = survey_ && !survey_->not_captured;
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
  return repetition_.value().at(pattern_.value(), steps_done);
}

std::vector<Range> AdoptedProgram::ranges() const {
  std::vector<Range> all;
  all.reserve(solver_.state.size() + 2);
  for (const StateArray& array : solver_.state) all.push_back(array.range);
  if (solver_.stop) all.push_back(solver_.stop->value);
  if (adopted_.step_number != nullptr) all.push_back(solver_.step_number.range());
  return all;
}

AdoptedProgram::Memory AdoptedProgram::read_memory() const {
  stream_.wait();
  Memory memory;
  for (const Range& range : ranges()) device_memory::download(range.data(), memory.emplace_back(range.bytes));
  return memory;
}

Fields AdoptedProgram::read_fields() const {
  Memory memory = read_memory();
  Fields fields;
  for (const StateArray& array : solver_.state)
    fields.push_back(field_of(array, std::move(memory[fields.size()]), adopted_.tolerance));
  return fields;
}

void AdoptedProgram::restart(const Memory& start) {
  go_to(0);
  auto contents = start.begin();
  for (const Range& range : ranges()) device_memory::upload(range.data(), *contents++);
}

bool AdoptedProgram::take_steps(std::int64_t until, double seconds, CallWatch* watch) {
  const Stopwatch clock;
  while (position_ < until && clock.seconds() < seconds) {
    const auto step = [&](CUstream_st* /*stream*/) {
      watch != nullptr ? watch->during([this] { enqueue(); }) : enqueue();
    };
    stream_.launch(launch(adopted_.name, step, {}, {}));
    stream_.wait();
    if (!solver_.stop) continue;
    std::vector<std::byte> value(solver_.stop->value.bytes);
    device_memory::download(solver_.stop->value.data(), value);
    if (solver_.stop->test(value.data())) return false;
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

void AdoptedProgram::capture_steps(StepSurvey& survey) {
  const std::int64_t first = position_;
  const std::int64_t fewest =
      can_rewind() ? std::min(steps_, Repetition::enough_steps) : first + Repetition::enough_steps;
  const Memory before = read_memory();
  Repetition& repetition = repetition_.emplace(first, can_rewind());
  HostSources host_sources;
  bool launches = false;
  try {
    for (const Stopwatch clock; position_ < fewest || (position_ < std::min(steps_, most_surveyed_steps) &&
                                                       clock.seconds() < captured_seconds);) {
      const Segment step = capture();
      host_sources.require_unchanged(step);
      repetition.add(step);
      if (contents_by_step_.emplace_back(contents_index(step)) == contents_.size())
        contents_.push_back(contents_of(step));
      launches = launches || step.ops().size() > (adopted_.step_number != nullptr ? 1 : 0);
    }
    if (read_memory() != before)
      throw NotSupported(
          "the state changed while the step was only being captured, so some of its work is not "
          "on the given stream; fork any other stream from it with an event, and join it again");
    if (!launches) throw NotSupported("the step queues nothing on the stream that it is given");
  } catch (const NotSupported& reason) {
    survey.not_captured = reason.what();
    contents_.clear();
    return;
  }
  pattern_ = repetition.pattern(can_rewind() && position_ == steps_);
  if (!pattern_) survey.variation = repetition.variation();
  const Call::Contents& usual = contents_.at(contents_by_step_.at(contents_by_step_.size() / 2));
  survey.summary = fmt::format(
      "{} and {} other nodes; steps {} to {} {}", counted(std::ssize(usual.kernels), "kernel"), usual.copies,
      with_commas(first + 1), with_commas(position_),
      !pattern_ ? "vary"
      : pattern_->lead == 0
          ? fmt::format("repeat with period {}", pattern_->period)
          : fmt::format("repeat with period {} after the first {}", pattern_->period, pattern_->lead));
}

void AdoptedProgram::examine(StepSurvey& survey) {
  const Memory found = read_memory();
  Memory start = found;
  if (adopted_.step_number != nullptr) start.back().assign(sizeof(std::int64_t), std::byte{});
  if (adopted_.step_number != nullptr) device_memory::upload(ranges().back().data(), start.back());

  // The first run is the program's own: nothing has been reset or captured. Its first step may load and
  // allocate.
  bool goes_on = take_steps(1, no_limit);
  std::int64_t first_steps = 0;
  Fields first;
  {
    CallWatch watch;
    goes_on = goes_on && take_steps(std::min<std::int64_t>(steps_, 3), no_limit, &watch) &&
              take_steps(std::min(steps_, repeated_steps), 2 * watched_seconds, &watch);
    first_steps = position_;
    first = read_fields();
    if (can_rewind()) restart(start);
    // Without a way back, the captures must follow these steps.
    if (goes_on || can_rewind())
      take_steps(std::min(steps_, most_surveyed_steps) / (can_rewind() ? 1 : 2), watched_seconds, &watch);
    if (const auto complaints = watch.complaints(); !complaints.empty())
      survey.not_captured = fmt::format("the step cannot be captured: {}", fmt::join(complaints, "; and "));
  }
  if (can_rewind()) restart(start);
  if (!survey.not_captured) capture_steps(survey);

  if (survey.variation && !can_rewind()) {
    survey.not_repeatable =
        *survey.variation + ". Give .reset or .seek, so that it can start again from step 0, and set .varies";
  }
  for (int repeat = 0; repeat < 2 && !survey.not_repeatable; ++repeat) {
    restart(start);
    take_steps(first_steps, no_limit);
    const auto difference = first_difference(first, read_fields());
    if (!difference) continue;
    survey.not_repeatable = fmt::format(
        "two runs of {} from the same state differ at {}. Name every array that carries over in .state, and "
        "put "
        "every host variable back in .reset. If it sums floating-point numbers with atomics, {} .tolerance",
        counted(first_steps, "step"), difference->describe(), adopted_.tolerance ? "check" : "set");
  }
  restart(found);
}

const StepSurvey& AdoptedProgram::survey() {
  if (survey_) return *survey_;
  StepSurvey survey{.declares_variation = adopted_.varies, .can_seek = adopted_.seek != nullptr};
  try {
    examine(survey);
  } catch (const CheckError& error) {
    survey.not_repeatable = error.what();
  }
  return survey_.emplace(std::move(survey));
}

}  // namespace lockstep::custom
