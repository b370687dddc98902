#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <lockstep/adopt/recorded/step_plans.hpp>
#include <lockstep/adopt/step_loops.hpp>

namespace lockstep::record {

namespace {

/// One past the last of the host's calls in a step, if it has any.
std::optional<std::size_t> end_of_calls(const Window& window, std::int64_t step) {
  auto [first, end] = window.bounds_of(step);
  while (end > first && !window.operations[end - 1].site) --end;
  return end > first ? std::optional(end) : std::nullopt;
}

}  // namespace

// The kernel that marks a step may lie amid a stretch. A user would not cut a graph there, so that stretch
// goes to the later step.
StepPlans::StepPlans(const Window& window, const Binder& bind, Graphs graphs) : graphs_(graphs) {
  std::size_t end = 0;
  for (std::int64_t step = 0; step < window.steps(); ++step) {
    const bool hands_on =
        graphs == Graphs::by_position && step + 1 < window.steps() && end_of_calls(window, step + 1);
    const std::size_t own_end = window.bounds_of(step).second;
    const std::size_t first =
        std::exchange(end, hands_on ? end_of_calls(window, step).value_or(own_end) : own_end);
    Plan plan = plan_of(window, first, end, bind);
    numbers_.push_back(std::ranges::find(plans_, plan) - plans_.begin());
    if (numbers_.back() == plans_.size()) plans_.push_back(std::move(plan));
  }
}

// A segment starts when the one before has ended, so edges that lead out of it are not needed.
Plan StepPlans::plan_of(const Window& window, std::size_t first, std::size_t end, const Binder& bind) {
  Plan plan;
  std::vector<Op> ops;
  Edges edges;
  std::map<int, std::set<int>> ends;  // those of `ops` that are complete when an operation is
  const auto end_stretch = [&] {
    if (!ops.empty()) plan.push_back(shared(plan.size(), std::exchange(ops, {}), std::exchange(edges, {})));
    ends.clear();
  };
  for (std::size_t index = first; index < end; ++index) {
    const Operation& operation = window.operations[index];
    std::optional<Op> op = bind(operation);
    if (op && std::holds_alternative<Call>(op->what)) {
      end_stretch();
      plan.emplace_back(op->name, std::vector{*op});
      continue;
    }
    std::set<int> after;
    for (const int earlier : operation.after) after.insert(ends[earlier].begin(), ends[earlier].end());
    ends[static_cast<int>(index)] = op ? std::set{static_cast<int>(ops.size())} : after;
    if (!op) continue;
    ops.push_back(std::move(*op));
    edges.emplace_back(after.begin(), after.end());
  }
  end_stretch();
  return plan;
}

Segment StepPlans::shared(std::size_t position, std::vector<Op> ops, Edges edges) {
  const Segment made(fmt::format("graph {}", slots_.size() + 1), std::move(ops), std::move(edges));
  for (auto [entry, end] = slots_at_.equal_range(position); entry != end; ++entry) {
    std::vector<Segment>& slot = slots_[entry->second];
    if (const auto same = std::ranges::find(slot, made); same != slot.end()) return *same;
    if (graphs_ == Graphs::by_position && slot[0].same_form(made))
      return slot.emplace_back(slot[0].name(), made.ops(), made.edges());
  }
  slots_at_.emplace(position, slots_.size());
  return slots_.emplace_back(1, made)[0];
}

Loop StepPlans::loop_from(std::int64_t step, std::int64_t most) const {
  return adopt::first_loop({[&](std::int64_t ahead) { return numbers_[step + ahead]; },
                            [&](std::size_t number) { return plans_[number]; }},
                           std::min(most, std::ssize(numbers_) - step));
}

Loop StepPlans::all_from(std::int64_t step, std::int64_t most) const {
  const std::int64_t count = std::min(most, std::ssize(numbers_) - step);
  Loop loop = loop_from(step, most);
  if (loop.max_passes == count) return loop;
  loop = {{}, count};
  for (std::int64_t ahead = 0; ahead < count; ++ahead) loop.cycle.push_back(at(step + ahead));
  return loop;
}

std::size_t StepPlans::most_variants() const {
  std::size_t most = 0;
  for (const std::vector<Segment>& slot : slots_) most = std::max(most, slot.size());
  return most;
}

}  // namespace lockstep::record
