#include <algorithm>
#include <cmath>
#include <set>

#include <lockstep/adopt/run.hpp>
#include <lockstep/core/memory_map.hpp>

namespace lockstep::adopt {
namespace {

bool has_tolerance(const Solver& solver, const std::optional<Tolerance>& of_all) {
  return of_all || std::ranges::any_of(solver.state,
                                       [](const StateArray& array) { return array.tolerance.has_value(); });
}

/// The arrays that the step writes and that are not in the state, in the order of their first use. Ranges do
/// not tell an update in place from a plain write, so any of them may carry values from one step to the next.
std::vector<Range> other_written_arrays(const Solver& solver) {
  std::set<const Buffer*> seen;
  for (const StateArray& array : solver.state) seen.insert(array.range.buffer.get());
  std::vector<Range> arrays;
  for (const Segment& segment : solver.step) {
    for (const Op& op : segment.ops()) {
      for (const Range& range : op.writes) {
        if (range.bytes > 0 && seen.insert(range.buffer.get()).second)
          arrays.push_back({range.buffer, 0, range.buffer->bytes()});
      }
    }
  }
  if (solver.stop && seen.insert(solver.stop->value.buffer.get()).second)
    arrays.push_back(solver.stop->value);
  return arrays;
}

class CustomRun final : public Run, MemoryTurns::Holder {
 public:
  CustomRun(RunParts parts, Strategy& strategy)
      : parts_(std::move(parts)),
        solver_(parts_.solver),
        other_arrays_(other_written_arrays(solver_)),
        strategy_(strategy) {
    std::vector<Range> kept = changing_memory(solver_);
    std::erase_if(kept, [&](const Range& range) { return range.buffer->is_scratch(); });
    borrows_ = std::ranges::any_of(kept, [](const Range& range) { return range.buffer->is_borrowed(); });
    strategy_.wait();
    start_ = Snapshot(kept);
    go_to_start();
    if (borrows_) parts_.turns->holder = this;
  }

  ~CustomRun() override {
    if (parts_.turns->holder != this) return;
    try {
      leave();
    } catch (const std::exception&) {
      // The GPU or the program's reset has failed, and will again at its next use.
    }
  }
  CustomRun(const CustomRun&) = delete;
  CustomRun& operator=(const CustomRun&) = delete;

  void advance(std::int64_t steps) override {
    if (parked_) restore(Checkpoint(*parked_));
    for (const std::int64_t end = step_ + steps; step_ < end && !stopped_;) {
      const Loop loop =
          parts_.source ? parts_.source->loop_from(step_, end - step_) : Loop{{solver_.step}, end - step_};
      LoopOutcome outcome{loop.max_passes};
      if (solver_.stop) {
        outcome = strategy_.repeat_until(loop, *solver_.stop);
      } else {
        strategy_.repeat(loop);
      }
      step_ += outcome.passes * (parts_.source ? parts_.source->steps_in_a_pass() : 1);
      stopped_ = outcome.stopped;
      if (stopped_ && step_ < parts_.steps && strategy_.recheck_next_steps()) try_one_more_step();
    }
  }

  std::int64_t step() override { return step_; }
  std::optional<std::int64_t> stopped_after() override {
    return stopped_ ? std::optional(step_) : std::nullopt;
  }
  Fields state() override { return state_for(SavedFor::any_use); }
  Fields state_to_compare() override { return state_for(SavedFor::comparison); }

  /// Within a tolerance, a run may rightly stop a step sooner or later.
  Fields take_observations() override {
    if (!solver_.stop || has_tolerance(solver_, parts_.tolerance)) return {};
    const std::span<const std::byte> steps = std::as_bytes(std::span(&step_, 1));
    return {Field::of_array("the number of steps taken", ElementType::of<std::int64_t>(),
                            {steps.begin(), steps.end()})};
  }

  [[nodiscard]] std::vector<RunArray> arrays() const override {
    std::vector<RunArray> all;
    all.reserve(solver_.state.size() + solver_.arrays.size() + 1);
    for (const StateArray& array : solver_.state)
      all.push_back({array.range, array.name, !array.tolerance && !parts_.tolerance});
    if (solver_.step_number.size() > 0) all.push_back({solver_.step_number.range(), "step_number"});
    for (const std::shared_ptr<Buffer>& buffer : solver_.arrays) {
      if (!buffer->is_borrowed() && buffer->place() == strategy_.target().place)
        all.push_back({{buffer, 0, buffer->bytes()}});
    }
    return all;
  }

  void restart() override {
    take_turn();
    go_to_start();
  }

  std::future<Checkpoint> save() override {
    if (parked_) return ready(*parked_);
    Checkpoint checkpoint{step_, state()};
    if (solver_.stop) checkpoint.scalars["stopped"] = !stopped_ ? 0 : is_stopped_by_nan() ? -1 : 1;
    for (const Range& range : other_arrays_)
      checkpoint.other_arrays.push_back(strategy_.read<std::byte>(range));
    MemoryMap addresses(strategy_.target().place);
    for (const RunArray& array : arrays())
      addresses.add({{array.range.buffer, 0, array.range.buffer->bytes()}});
    for (const Segment& segment : solver_.step) addresses.add_buffers_of(segment);
    checkpoint.holds_addresses =
        std::any_of(checkpoint.other_arrays.begin(), checkpoint.other_arrays.end(),
                    [&](const auto& bytes) { return addresses.has_address_in(bytes); });
    return ready(std::move(checkpoint));
  }

  void restore(const Checkpoint& checkpoint) override {
    const bool is_there = !parked_ && step_ == checkpoint.step;
    take_turn();
    if (!is_there && parts_.source && !parts_.source->go_to(checkpoint.step)) {
      go_to_start();
      advance(checkpoint.step);
    }
    strategy_.wait();
    for (std::size_t i = 0; i < solver_.state.size(); ++i) {
      const Field& field = checkpoint.state.at(i);
      field.snapshot ? field.snapshot->restore(field.index_in_snapshot, solver_.state[i].range)
                     : strategy_.write(field.array(), solver_.state[i].range);
    }
    for (std::size_t i = 0; i < other_arrays_.size(); ++i)
      strategy_.write(checkpoint.other_arrays.at(i), other_arrays_[i]);
    set_step(checkpoint.step);
    stopped_ = solver_.stop && checkpoint.scalars.at("stopped") != 0;
  }

 private:
  Fields state_for(SavedFor purpose) {
    if (parked_) return parked_->state;
    strategy_.wait();
    Fields state = read_state(solver_, parts_.tolerance, purpose);
    for (std::size_t i = 0; parts_.tolerance && i < parts_.scales.size(); ++i)
      state.at(i).tolerance->absolute *= parts_.scales[i];
    return state;
  }

  /// The last step was not known beforehand, so fused code is checked on the state that it has left.
  void try_one_more_step() {
    strategy_.wait();
    const Snapshot last(changing_memory(solver_));
    strategy_.repeat({{solver_.step}, 1});
    strategy_.wait();
    last.restore();
  }

  bool is_stopped_by_nan() {
    const StopCondition& stop = solver_.stop.value();
    if (stop.test.when != StopCondition::Test::When::below) return false;
    return stop.test.bytes == sizeof(float) ? std::isnan(strategy_.read<float>(stop.value).at(0))
                                            : std::isnan(strategy_.read<double>(stop.value).at(0));
  }

  void set_step(std::int64_t step) {
    step_ = step;
    if (solver_.step_number.size() > 0)
      strategy_.write(std::as_bytes(std::span(&step_, 1)), solver_.step_number.range(0, 1));
  }

  void restore_start() {
    if (parts_.source) parts_.source->go_to(0);
    strategy_.wait();
    start_.restore();
  }

  void go_to_start() {
    restore_start();
    set_step(0);
    stopped_ = false;
  }

  void take_turn() {
    if (!borrows_ || parts_.turns->holder == this) return;
    parts_.turns->vacate();
    parts_.turns->holder = this;
    parked_.reset();
  }

  void leave() {
    parts_.turns->holder = nullptr;
    restore_start();
  }

  void give_back() override {
    parked_ = save().get();
    leave();
  }

  RunParts parts_;
  const Solver& solver_;
  std::vector<Range> other_arrays_;
  Strategy& strategy_;
  Snapshot start_;
  bool borrows_ = false;
  std::optional<Checkpoint> parked_;  ///< while another run has the memory
  std::int64_t step_ = 0;
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Run> start_run(RunParts parts, Strategy& strategy) {
  return std::make_unique<CustomRun>(std::move(parts), strategy);
}

Fields read_state(const Solver& solver, const std::optional<Tolerance>& tolerance, SavedFor purpose) {
  std::vector<NamedRange> arrays;
  arrays.reserve(solver.state.size());
  for (const StateArray& array : solver.state) arrays.push_back({array.name, array.type, array.range});
  Fields fields = read_fields(arrays, has_tolerance(solver, tolerance) ? SavedFor::any_use : purpose);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    fields[i].may_be_not_finite = solver.state[i].may_be_not_finite;
    fields[i].tolerance = solver.state[i].tolerance ? solver.state[i].tolerance : tolerance;
  }
  return fields;
}

std::vector<Range> changing_memory(const Solver& solver) {
  std::vector<Range> ranges;
  std::ranges::transform(solver.state, std::back_inserter(ranges), &StateArray::range);
  std::ranges::copy(other_written_arrays(solver), std::back_inserter(ranges));
  if (solver.step_number.size() > 0) ranges.push_back(solver.step_number.range(0, 1));
  return ranges;
}

capture::Instance instance_of(const Solver& solver, Segment step, const std::optional<Tolerance>& tolerance) {
  return {std::move(step), changing_memory(solver), solver.stop,
          [=] { return read_state(solver, tolerance, SavedFor::comparison); }};
}

}  // namespace lockstep::adopt
