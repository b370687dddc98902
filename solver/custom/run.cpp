#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include <lockstep/solver/custom/run.hpp>

namespace lockstep::custom {
namespace {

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
  return arrays;
}

/// The arrays that a solver names, by address.
class AddressMap {
 public:
  explicit AddressMap(const Solver& solver) {
    for (const StateArray& array : solver.state) add(array.range);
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

class CustomRun final : public Run {
 public:
  CustomRun(Solver solver, Strategy& strategy)
      : solver_(std::move(solver)), other_arrays_(other_written_arrays(solver_)), strategy_(strategy) {
    for (const StateArray& array : solver_.state) start_.push_back(strategy_.read<std::byte>(array.range));
    restart();  // which shows an audit the arrays that no operation names
  }

  void advance(std::int64_t steps) override {
    strategy_.repeat({{solver_.step}, steps});
    step_ += steps;
  }
  std::int64_t step() override { return step_; }
  Fields state() override { return read_state(solver_, strategy_); }

  void restart() override {
    for (std::size_t i = 0; i < start_.size(); ++i) strategy_.write(start_[i], solver_.state[i].range);
    step_ = 0;
  }

  std::future<Checkpoint> save() override {
    Checkpoint checkpoint{step_, state()};
    for (const Range& range : other_arrays_)
      checkpoint.other_arrays.push_back(strategy_.read<std::byte>(range));
    const AddressMap addresses(solver_);
    checkpoint.holds_addresses =
        std::any_of(checkpoint.other_arrays.begin(), checkpoint.other_arrays.end(),
                    [&](const auto& bytes) { return addresses.has_address_in(bytes); });
    return ready(std::move(checkpoint));
  }

  void restore(const Checkpoint& checkpoint) override {
    for (std::size_t i = 0; i < solver_.state.size(); ++i) {
      const StateArray& array = solver_.state[i];
      strategy_.write(array.narrow(checkpoint.state.at(i).rows.at(0).values), array.range);
    }
    for (std::size_t i = 0; i < other_arrays_.size(); ++i)
      strategy_.write(checkpoint.other_arrays.at(i), other_arrays_[i]);
    step_ = checkpoint.step;
  }

 private:
  Solver solver_;
  std::vector<Range> other_arrays_;
  Strategy& strategy_;
  std::vector<std::vector<std::byte>> start_;
  std::int64_t step_ = 0;
};

}  // namespace

std::unique_ptr<Run> start_run(Solver solver, Strategy& strategy) {
  return std::make_unique<CustomRun>(std::move(solver), strategy);
}

Fields read_state(const Solver& solver, Strategy& strategy) {
  Fields fields;
  for (const StateArray& array : solver.state) {
    Field& field = fields.emplace_back(Field{array.name, 0, false, {{}}, "index"});
    field.rows[0].values = array.widen(strategy.read<std::byte>(array.range));
    field.row_values = field.rows[0].values.size();
  }
  return fields;
}

}  // namespace lockstep::custom
