#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include <lockstep/core/kept_start.hpp>
#include <lockstep/solver/custom/run.hpp>

namespace lockstep::custom {
namespace {

/// The arrays that a solver names, by address.
class AddressMap {
 public:
  explicit AddressMap(const Solver& solver) {
    for (const StateArray& array : solver.state) add(array.range);
    for (const std::shared_ptr<Buffer>& buffer : solver.arrays) add({buffer, 0, buffer->bytes()});
    for (const Segment& segment : solver.step) {
      for (const Op& op : segment.ops()) {
        for (const Range& range : op.reads) add(range);
        for (const Range& range : op.writes) add(range);
      }
    }
  }

  /// Whether some word of `bytes` points into one of them, or just past its end.
  [[nodiscard]] bool has_address_in(std::span<const std::byte> bytes) const {
    const std::uintptr_t lowest = ends_.begin()->first;
    const std::uintptr_t highest = ends_.rbegin()->second;
    for (std::size_t at = 0; at + sizeof(std::uintptr_t) <= bytes.size(); at += sizeof(std::uintptr_t)) {
      std::uintptr_t word = 0;
      std::memcpy(&word, &bytes[at], sizeof word);
      if (word >= lowest && word <= highest && word <= std::prev(ends_.upper_bound(word))->second)
        return true;
    }
    return false;
  }

 private:
  void add(const Range& range) {
    const auto start = reinterpret_cast<std::uintptr_t>(range.buffer->data());
    ends_[start] = start + range.buffer->bytes();
  }

  std::map<std::uintptr_t, std::uintptr_t> ends_;  ///< by start
};

class CustomRun final : public Run, MemoryTurns::Holder {
 public:
  CustomRun(RunParts parts, Strategy& strategy)
      : parts_(std::move(parts)),
        solver_(parts_.solver),
        other_arrays_(other_written_arrays(solver_)),
        strategy_(strategy) {
    const auto keep = [&](const Range& range) {
      start_.push_back({range, strategy_.read<std::byte>(range)});
    };
    for (const StateArray& array : solver_.state) keep(array.range);
    for (const Range& range : other_arrays_) {
      if (!range.buffer->is_scratch()) keep(range);
    }
    if (solver_.step_number.size() > 0) keep(solver_.step_number.range(0, 1));
    borrows_ = std::any_of(start_.begin(), start_.end(),
                           [](const Start& one) { return one.range.buffer->is_borrowed(); });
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
      step_ += outcome.passes;
      stopped_ = outcome.stopped;
    }
  }

  std::int64_t step() override { return step_; }
  std::optional<std::int64_t> stopped_after() override {
    return stopped_ ? std::optional(step_) : std::nullopt;
  }
  Fields state() override {
    return parked_ ? parked_->state : read_state(solver_, strategy_, parts_.tolerance);
  }

  /// Within a tolerance, a run may rightly stop a step sooner or later.
  Fields take_observations() override {
    if (!solver_.stop || parts_.tolerance) return {};
    const std::span<const std::byte> steps = std::as_bytes(std::span(&step_, 1));
    return {Field::of_array("the number of steps taken", ElementType::of<std::int64_t>(),
                            {steps.begin(), steps.end()})};
  }

  [[nodiscard]] std::vector<RunArray> arrays() const override {
    std::vector<RunArray> all;
    all.reserve(solver_.state.size() + solver_.arrays.size() + 1);
    for (const StateArray& array : solver_.state) all.push_back({array.range, array.name});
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
    if (solver_.stop) checkpoint.scalars["stopped"] = stopped_ ? 1 : 0;
    for (const Range& range : other_arrays_)
      checkpoint.other_arrays.push_back(strategy_.read<std::byte>(range));
    const AddressMap addresses(solver_);
    checkpoint.holds_addresses =
        std::any_of(checkpoint.other_arrays.begin(), checkpoint.other_arrays.end(),
                    [&](const auto& bytes) { return addresses.has_address_in(bytes); });
    return ready(std::move(checkpoint));
  }

  void restore(const Checkpoint& checkpoint) override {
    take_turn();
    if (parts_.source && !parts_.source->go_to(checkpoint.step)) {
      go_to_start();
      advance(checkpoint.step);
    }
    for (std::size_t i = 0; i < solver_.state.size(); ++i)
      strategy_.write(checkpoint.state.at(i).array(), solver_.state[i].range);
    for (std::size_t i = 0; i < other_arrays_.size(); ++i)
      strategy_.write(checkpoint.other_arrays.at(i), other_arrays_[i]);
    set_step(checkpoint.step);
    stopped_ = solver_.stop && checkpoint.scalars.at("stopped") != 0;
  }

 private:
  struct Start {
    Range range;
    std::vector<std::byte> bytes;
    KeptStart kept{};
  };

  void set_step(std::int64_t step) {
    step_ = step;
    if (solver_.step_number.size() > 0)
      strategy_.write(std::as_bytes(std::span(&step_, 1)), solver_.step_number.range(0, 1));
  }

  void go_to_start() {
    if (parts_.source) parts_.source->go_to(0);
    for (Start& one : start_)
      one.kept.put(strategy_, one.range, [&] { strategy_.write(one.bytes, one.range); });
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
    if (parts_.source) parts_.source->go_to(0);
    for (const Start& one : start_) strategy_.write(one.bytes, one.range);
  }

  void give_back() override {
    parked_ = save().get();
    leave();
  }

  RunParts parts_;
  const Solver& solver_;
  std::vector<Range> other_arrays_;
  Strategy& strategy_;
  std::vector<Start> start_;
  bool borrows_ = false;
  std::optional<Checkpoint> parked_;  ///< while another run has the memory
  std::int64_t step_ = 0;
  bool stopped_ = false;
};

}  // namespace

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

std::unique_ptr<Run> start_run(RunParts parts, Strategy& strategy) {
  return std::make_unique<CustomRun>(std::move(parts), strategy);
}

Field field_of(const StateArray& array, std::vector<std::byte> contents,
               const std::optional<Tolerance>& tolerance) {
  Field field = Field::of_array(array.name, array.type, std::move(contents));
  field.may_be_not_finite = array.may_be_not_finite;
  field.tolerance = tolerance;
  return field;
}

Fields read_state(const Solver& solver, Strategy& strategy, const std::optional<Tolerance>& tolerance) {
  Fields fields;
  for (const StateArray& array : solver.state)
    fields.push_back(field_of(array, strategy.read<std::byte>(array.range), tolerance));
  return fields;
}

}  // namespace lockstep::custom
