#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/support/stopwatch.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/solver/custom/call_survey.hpp>
#include <lockstep/solver/custom/captured_steps.hpp>
#include <lockstep/solver/custom/inspection.hpp>
#include <lockstep/solver/custom/launch_operations.hpp>

namespace lockstep::custom {

CallSurvey::CallSurvey(const std::function<Solver()>& build, std::int64_t steps,
                       const std::optional<Tolerance>& tolerance)
    : steps_(steps), tolerance_(tolerance) {
  try {
    watch(build());
    const auto is_readable = std::mem_fn(&Facts::is_readable);
    for (bool done = false; !done && std::any_of(calls_.begin(), calls_.end(), is_readable);)
      done = capture(build());
  } catch (const StepFault& fault) {
    found_.fault = fault.finding();
    for (Facts& facts : calls_) facts.why_not_capturable = fault.what();
  }
}

void CallSurvey::leave_out(Facts& facts, const Op& op, const std::string& why) {
  facts.is_readable = false;
  facts.contents.reset();
  if (!found_.not_captured)
    found_.not_captured = fmt::format("operation '{}' cannot be captured into a graph: {}", op.name, why);
}

void CallSurvey::watch(const Solver& solver) {
  const Segment step = merge({&solver.step, 1});
  calls_.resize(step.calls().size());
  const auto lacks_gpu_code = [](const Op* op) { return !std::get<Call>(op->what).body->enqueue; };
  if (std::any_of(step.calls().begin(), step.calls().end(), lacks_gpu_code)) calls_.clear();
  if (calls_.empty()) return;

  const ForeignStream stream;
  const SolverMemory memory(solver, tolerance_, stream);
  const SolverMemory::Contents start = memory.read();
  std::vector<SeenCalls> seen(calls_.size());
  {
    const CallWatch calls;
    found_.not_watched = calls.why_blind();
    const Stopwatch clock;
    for (std::int64_t done = 0;
         done < std::min(steps_, most_surveyed_steps) && (done < 2 || clock.seconds() < watched_seconds);
         ++done) {
      auto own = seen.begin();
      for (const Op& op : step.ops()) {
        SeenCalls* of_call = std::holds_alternative<Call>(op.what) ? &*own++ : nullptr;
        // The first step may load and allocate.
        if (of_call != nullptr && done == 1 && !std::exchange(of_call->faults, {}).empty())
          needs_warm_up_ = true;
        if (of_call != nullptr && of_call->faults.empty()) {
          *of_call = calls.during([&] { stream.launch(op); });
        } else {
          stream.launch(op);
        }
      }
      if (memory.has_stopped()) break;
    }
  }
  memory.write(start);

  host_waits_ = solver.stop.has_value();
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    const Op& op = *step.calls()[i];
    const auto& faults = seen[i].faults;
    const bool waits = faults.contains(SeenCalls::Fault::waits) || faults.contains(SeenCalls::Fault::blocks);
    host_waits_ = host_waits_ || waits;
    if (faults.contains(SeenCalls::Fault::uses_default_stream) && !waits)
      throw StepFault("ESCAPES",
                      fmt::format("operation '{}' races with the others: {}", op.name, seen[i].complaint()));
    calls_[i].why_not_capturable = seen[i].complaint();
    if (!faults.empty()) leave_out(calls_[i], op, seen[i].complaint());
    if (!std::get<Call>(op.what).body->capturable) leave_out(calls_[i], op, "it is not meant for one");
  }
}

bool CallSurvey::capture(const Solver& solver) {
  const Segment step = merge({&solver.step, 1});
  const ForeignStream stream;
  const SolverMemory memory(solver, tolerance_, stream);
  const SolverMemory::Contents found = memory.read();
  const std::int64_t first = needs_warm_up_ ? 1 : 0;
  for (const Op& op : needs_warm_up_ ? step.ops() : std::vector<Op>()) stream.launch(op);
  const SolverMemory::Contents start = memory.read();

  CapturedSteps captures(first, true);
  std::vector<std::optional<Segment>> first_captures(calls_.size());
  std::vector<bool> changes(calls_.size());
  bool is_whole = true;
  std::int64_t done = first;
  {
    Inspection inspection(stream, host_waits_);
    std::size_t index = 0;
    const auto capture_call = [&](const Op& op) -> std::optional<Segment> {
      const std::size_t own = index++;
      Facts& facts = calls_[own];
      if (!facts.is_readable) return std::nullopt;
      try {
        const Segment nodes = inspection.capture(op.name, "operation '" + op.name + "'", [&] {
          std::get<Call>(op.what).body->enqueue(stream.get().get());
        });
        if (!first_captures[own]) facts.contents = contents_of(first_captures[own].emplace(nodes));
        changes[own] = changes[own] || nodes != first_captures[own];
        return nodes;
      } catch (const NotSupported& reason) {
        if (dynamic_cast<const UnreadableCapture*>(&reason) == nullptr)
          facts.why_not_capturable = reason.what();
        leave_out(facts, op, reason.what());
        is_whole = false;
        return std::nullopt;
      }
    };
    const std::int64_t last = std::max(std::min(steps_, most_surveyed_steps), first + 1);
    for (const Stopwatch clock;
         is_whole && done < last &&
         (done < first + Repetition::enough_steps || clock.seconds() < captured_seconds);
         ++done) {
      index = 0;
      captures.add(with_nodes_of_calls(step, capture_call));
      inspection.next_step();
    }
    if (is_whole && !found_.not_watched) found_.not_watched = inspection.why_blind();
  }
  const bool has_run = memory.read() != start;
  if (is_whole && !has_run) {
    captures.conclude(done >= steps_);
    captures.allow_for_padding(memory, start, first);
  }
  memory.write(found);
  if (!is_whole) return false;
  if (has_run) throw ran_while_captured();

  const auto& pattern = captures.pattern();
  found_.summary =
      fmt::format("{}; {}",
                  counted(std::count_if(calls_.begin(), calls_.end(), std::mem_fn(&Facts::is_readable)),
                          "launch operation"),
                  captures.summary());
  if (pattern && pattern->lead + pattern->period == 1) return true;
  found_.has_host_state = true;
  if (!pattern) found_.variation = captures.variation();
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    if (changes[i])
      calls_[i].variation = "a replay would freeze a launch operation that varies: " + captures.variation();
  }
  return true;
}

Plan CallSurvey::annotated(const Plan& plan) const {
  Plan known = plan;
  auto facts = calls_.begin();
  for (Segment& segment : known) {
    if (segment.calls().empty()) continue;
    std::vector<Op> ops = segment.ops();
    for (Op& op : ops) {
      const auto* call = std::get_if<Call>(&op.what);
      if (call == nullptr || facts == calls_.end()) continue;
      Call::Body body = *call->body;
      body.contents = facts->contents;
      body.capturable = body.capturable && facts->why_not_capturable.empty();
      body.why_not_capturable = facts->why_not_capturable;
      body.variation = facts++->variation;
      op.what = Call(std::move(body));
    }
    segment = segment.with_ops(std::move(ops));
  }
  return known;
}

}  // namespace lockstep::custom
