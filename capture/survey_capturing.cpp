#include <algorithm>

#include <fmt/format.h>

#include <lockstep/capture/launch_operations.hpp>
#include <lockstep/capture/survey_parts.hpp>
#include <lockstep/core/support/long_task.hpp>

namespace lockstep::capture {

std::optional<Capture> Survey::capture_call(const Op& op, UserCall& call, const CallWatch* watch,
                                            HostSources& sources) try {
  const std::string subject = is_plan() ? "operation '" + op.name + "'" : "the step";
  Capture capture = capturer_.capture(
      op.name, [&] { body_of(op).enqueue(stream_.get().get()); }, watch);
  if (const auto kernel = capture.escaped_kernel())
    throw HazardError(
        {Hazard::Kind::escaping_kernel,
         recording_.steps.size() > 1 ? fmt::format("in step {}, {}", done_ + 1, subject) : subject, *kernel});
  sources.check(capture, done_, subject);
  return capture;
} catch (const UnjoinedCapture&) {
  throw HazardError({Hazard::Kind::unjoined_stream});
} catch (const NotSupported& reason) {
  if (dynamic_cast<const UnreadableCapture*>(&reason) == nullptr) call.why_not_capturable = reason.what();
  leave_out(call, recording_.steps.size() > 0 ? done_ + 1 : 0, reason.what());
  return std::nullopt;
}

std::optional<Capture> Survey::capture_step(const CallWatch* watch, HostSources& sources) {
  std::optional<Capture> last;
  bool is_complete = true;
  std::size_t index = 0;
  const auto nodes_of = [&](const Op& op) -> std::optional<Segment> {
    std::optional<Segment>& first = first_nodes_[index];
    UserCall& call = recording_.calls[index++];
    if (!call.is_recorded) return std::nullopt;
    last = capture_call(op, call, watch, sources);
    is_complete = is_complete && last;
    if (!last) return std::nullopt;
    if (!first) call.contents = step_of(first.emplace(last->segment)).contents();
    call.changes = call.changes || last->segment != *first;
    return last->segment;
  };
  if (is_plan()) {
    last = {with_nodes_of_calls(instance_->step, nodes_of)};
  } else {
    nodes_of(instance_->step.ops()[0]);
  }
  ++done_;
  return is_complete ? last : std::nullopt;
}

void Survey::record(const Capture& capture) {
  Step step = step_of(capture.segment);
  for (std::size_t i = 0; i < step.launches.size(); ++i) {
    const auto waits_here = [&](const UserCall& call) {
      return call.name == step.launches[i].name && call.seen.waits();
    };
    if (std::ranges::any_of(recording_.calls, waits_here)) step.waits.push_back(i + 1);
  }
  if (instance_->stop) step.waits.push_back(step.launches.size());
  recording_.steps.add(step);
  tickets_.push_back(capture.ticket);
  recording_.prepares_replays = recording_.prepares_replays || capture.ticket != 0;
  if (!is_plan() && std::ssize(captures_) < Pattern::longest_lead + Pattern::longest_short_period)
    captures_.push_back(capture);
  if (recording_.steps.size() > 1) return;
  planned_ = capture.segment.ops();
  std::erase_if(planned_, launch_node);
}

bool Survey::settle_allocator() {
  const Op& op = instance_->step.ops()[0];
  for (; done_ < std::min<std::int64_t>(program_.steps, 2); ++done_) {
    HostSources unchecked(true);
    if (!capture_call(op, recording_.calls[0], nullptr, unchecked)) return false;
  }
  rewind();
  return true;
}

void Survey::require_nothing_ran(const Snapshot& before) const {
  stream_.wait();
  if (!before.is_current()) throw HazardError({Hazard::Kind::ran_while_captured});
}

void Survey::look_for_the_end(Snapshot& before) {
  require_nothing_ran(before);
  for (; end_is_unknown_ && played_ < std::min(recording_.steps.size(), program_.steps - recording_.first);
       ++played_) {
    if (play(recording_.steps.at(played_), played_)) continue;
    length_ = watched_ = length_if_stopped_after(recording_.first + played_ + 1);
    end_is_unknown_ = false;
  }
  end_is_unknown_ = end_is_unknown_ && played_ == recording_.steps.size();
  before = snapshot(SavedFor::comparison);
}

bool Survey::capture_steps() {
  planned_.clear();
  for (UserCall& call : recording_.calls) call.changes = false;
  first_nodes_.assign(recording_.calls.size(), std::nullopt);
  if (recording_.can_rewind) rewind();
  if (needs_warm_up_) {
    take_steps(1, 1, std::nullopt);
    warmed_up_ = snapshot();
  }
  if (capturer_.manages_state() && !settle_allocator()) return false;

  Snapshot before =
      recording_.can_rewind ? warmed_up_.value_or(recording_.start) : snapshot(SavedFor::comparison);
  const std::int64_t first = recording_.first = done_;
  const std::int64_t start = recording_.can_rewind ? 0 : first;  // of a run that the captures stand for
  const std::int64_t fewest = recording_.can_rewind
                                  ? std::clamp(program_.steps, first + 1, first + recording_.enough_steps())
                                  : first + recording_.enough_steps();
  HostSources sources(instance_->stop ||
                      std::ranges::any_of(recording_.calls, &SeenCalls::waits, &UserCall::seen));
  std::optional<CallWatch> watch;
  std::optional<std::string> why_blind = "the case has too few steps: the first is not watched";
  const LongTask task("capturing", watched_);
  for (const Stopwatch clock; done_ < fewest || (done_ < start + watched_ && has_time(clock, done_));
       task.reached(done_ - start)) {
    // A library may set itself up on a stream of its own in the first capture, so that one is not watched.
    if (done_ == first + 1) {
      why_blind = watch.emplace(stream_.get().get()).why_blind();
      watch->on_copy = [&] { sources.note_copy(); };
    }
    const std::optional<Capture> capture = capture_step(watch ? &*watch : nullptr, sources);
    if (!capture) {
      recording_.steps = {};
      return false;
    }
    record(*capture);
    if (end_is_unknown_ && recording_.steps.size() >= std::max(2 * played_, Pattern::enough_steps))
      look_for_the_end(before);
  }
  if (!recording_.not_watched) recording_.not_watched = why_blind;
  recording_.covers_the_case = done_ >= start + length_;
  host_variation_ = sources.variation();
  for (UserCall& call : recording_.calls)
    call.changes = call.changes || (host_variation_ && call.is_recorded);

  require_nothing_ran(before);
  const auto is_idle = [&](const Step& form) { return form.launches.size() <= program_.added_launches; };
  if (!is_plan() && std::ranges::all_of(recording_.steps.forms(), is_idle)) {
    recording_.not_captured = "the step queues nothing on the stream that it is given";
    recording_.steps = {};
  }
  return true;
}

}  // namespace lockstep::capture
