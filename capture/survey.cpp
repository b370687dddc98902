#include <algorithm>

#include <fmt/format.h>

#include <lockstep/capture/host_sources.hpp>
#include <lockstep/capture/launch_operations.hpp>
#include <lockstep/capture/other_memory.hpp>
#include <lockstep/capture/period.hpp>
#include <lockstep/capture/survey.hpp>
#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/support/long_task.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep::capture {
namespace {

// How far a survey of the first steps goes, both when it watches and when it captures.
constexpr std::int64_t most_first_steps = 10'000;
constexpr double first_seconds = 0.25;
constexpr std::int64_t expected_steps = 11;  // a prime above every period, so that no phase is right by luck

class Survey final : Player {
 public:
  Survey(Program program, const Capturer& capturer) : program_(std::move(program)), capturer_(capturer) {}

  Surveyed run() {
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

 private:
  static const Call::Body& body_of(const Op& op) { return *std::get<Call>(op.what).body; }
  [[nodiscard]] bool is_plan() const { return recording_.origin < Origin::adopted; }

  [[nodiscard]] bool is_whole() const { return program_.extent == Extent::whole_case; }
  [[nodiscard]] bool has_time(const Stopwatch& clock, std::int64_t steps) const {
    return is_whole() || (steps < most_first_steps && clock.seconds() < first_seconds);
  }

  [[nodiscard]] Snapshot snapshot(SavedFor purpose = SavedFor::any_use) const {
    stream_.wait();
    return Snapshot(instance_->memory, purpose);
  }

  void restore_memory() const {
    stream_.wait();
    if (instance_) recording_.start.restore();
  }

  /// Goes back to step 0, host variables included.
  void rewind() {
    done_ = 0;
    warmed_up_.reset();
    if (!is_plan()) return restart();
    restore_memory();  // which the plan may only borrow
    instance_.reset();
    instance_ = program_.build();
    recording_.start = snapshot();
  }

  [[nodiscard]] bool has_stopped() const {
    stream_.wait();
    if (!instance_->stop) return false;
    std::vector<std::byte> value(instance_->stop->value.bytes);
    device_memory::download(instance_->stop->value.data(), value);
    return instance_->stop->test(value.data());
  }

  /// The user's own loop, up to step `until` or until it stops, and beyond step `fewest` only while there is
  /// time. False if it has stopped. With a `watch`, each call keeps the first step that a capture cannot
  /// take.
  bool take_steps(std::int64_t fewest, std::int64_t until, const std::optional<CallWatch>& watch) {
    const LongTask task("watching the CUDA calls", until);
    for (const Stopwatch clock; done_ < until && (done_ < fewest || has_time(clock, done_));
         task.reached(done_)) {
      ++done_;
      auto next = recording_.calls.begin();
      for (const Op& op : instance_->step.ops()) {
        UserCall* call = std::holds_alternative<Call>(op.what) ? &*next++ : nullptr;
        if (watch && call != nullptr && call->seen.faults.empty()) {
          call->seen = watch->during([&] { stream_.launch(op); });
          call->step_of_fault = done_;
          recording_.has_workers = recording_.has_workers || call->seen.has_workers;
          for (const auto excused : {SeenCalls::Fault::allocates, SeenCalls::Fault::other}) {
            if (capturer_.manages_state()) call->seen.faults.erase(excused);
          }
        } else {
          stream_.launch(op);
        }
      }
      // Waits keep the clock and the progress true, and the first steps free of races with the host.
      constexpr std::int64_t steps_between_waits = 64;
      const bool waits = instance_->stop || !is_whole() || done_ <= expected_steps ||
                         done_ % steps_between_waits == 0 || done_ == until;
      if (waits && has_stopped()) return false;
    }
    return true;
  }

  void note_expected_state() {
    if (is_plan()) return;
    const Fields& now = recording_.expected[done_] = state();
    recording_.unchanged.clear();
    for (std::size_t i = 0; capturer_.manages_state() && i < now.size(); ++i) {
      if (recording_.start.is_current(i)) recording_.unchanged.push_back(now[i].name);
    }
  }

  /// Under a tolerance, another run may stop later.
  [[nodiscard]] std::int64_t length_if_stopped_after(std::int64_t steps) const {
    return std::min(2 * steps, program_.steps);
  }

  /// A call that breaks a capture ends many a program, so each step is first run and watched.
  void watch_own_loop() {
    // The first step may load and allocate. A plan that is built anew will do so again, so there it matters.
    std::optional<CallWatch> watch;
    if (is_plan()) watch.emplace(stream_.get().get());
    bool has_ended = !take_steps(1, 1, watch) || program_.steps == 1;
    note_expected_state();
    for (UserCall& call : recording_.calls) {
      if (!has_ended && !std::exchange(call.seen, {}).faults.empty()) needs_warm_up_ = true;
    }

    if (!watch) watch.emplace(stream_.get().get(), capturer_.where());
    recording_.not_watched = watch->why_blind();
    has_ended = has_ended || !take_steps(3, std::min(program_.steps, expected_steps), watch);
    note_expected_state();
    if (!is_plan() && recording_.can_rewind) {
      rewind();  // the first step will be captured, so it must be watched too
      has_ended = false;
    }

    // Without a way back, a step that has run can never be captured. If none can be, a second run is the only
    // check.
    const bool is_capturable = recording_.calls[0].seen.faults.empty();
    if (!has_ended && (recording_.can_rewind || !is_capturable)) {
      has_ended =
          !take_steps(recording_.promised_period > 0 ? recording_.enough_steps() : 0, program_.steps, watch);
      if (!recording_.can_rewind && !has_tolerance(recording_.expected.at(1))) note_expected_state();
    }
    length_ = has_ended ? length_if_stopped_after(done_) : program_.steps;
    end_is_unknown_ = !recording_.can_rewind && !has_ended && instance_->stop;
    watched_ = recording_.can_rewind && !has_ended ? done_ : length_;

    for (std::size_t i = 0; i < recording_.calls.size(); ++i) {
      UserCall& call = recording_.calls[i];
      call.why_not_capturable = call.seen.complaint();
      if (!call.seen.faults.empty())
        leave_out(call, call.step_of_fault > 2 ? call.step_of_fault : 0, call.why_not_capturable);
      if (!body_of(*instance_->step.calls()[i]).capturable) leave_out(call, 0, "it is not meant for one");
    }
  }

  /// `step` is 0 for a fault that is there from the start.
  void leave_out(UserCall& call, std::int64_t step, const std::string& why) {
    call.is_recorded = false;
    call.contents.reset();
    if (recording_.not_captured) return;
    const std::string which = step > 0 ? fmt::format("step {}", step) : "the step";
    recording_.not_captured = is_plan() ? fmt::format("operation '{}' cannot be captured into a graph{}: {}",
                                                      call.name, step > 0 ? " in " + which : "", why)
                                        : fmt::format("{} cannot be captured: {}", which, why);
  }

  /// Nothing if the call must be left out from now on.
  std::optional<Capture> capture_call(const Op& op, UserCall& call, const CallWatch* watch,
                                      HostSources& sources) try {
    const std::string subject = is_plan() ? "operation '" + op.name + "'" : "the step";
    Capture capture = capturer_.capture(
        op.name, [&] { body_of(op).enqueue(stream_.get().get()); }, watch);
    if (const auto kernel = capture.escaped_kernel())
      throw HazardError(
          {Hazard::Kind::escaping_kernel,
           recording_.steps.size() > 1 ? fmt::format("in step {}, {}", done_ + 1, subject) : subject,
           *kernel});
    sources.check(capture, done_, subject);
    return capture;
  } catch (const UnjoinedCapture&) {
    throw HazardError({Hazard::Kind::unjoined_stream});
  } catch (const NotSupported& reason) {
    if (dynamic_cast<const UnreadableCapture*>(&reason) == nullptr) call.why_not_capturable = reason.what();
    leave_out(call, recording_.steps.size() > 0 ? done_ + 1 : 0, reason.what());
    return std::nullopt;
  }

  /// The next step, with the nodes of each recorded call in its place. Nothing if one more must be left out.
  std::optional<Capture> capture_step(const CallWatch* watch, HostSources& sources) {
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

  void record(const Capture& capture) {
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

  /// In the first captures a framework's allocator fills a new pool, and so gives out other addresses than
  /// later.
  bool settle_allocator() {
    const Op& op = instance_->step.ops()[0];
    for (; done_ < std::min<std::int64_t>(program_.steps, 2); ++done_) {
      HostSources unchecked(true);
      if (!capture_call(op, recording_.calls[0], nullptr, unchecked)) return false;
    }
    rewind();
    return true;
  }

  void require_nothing_ran(const Snapshot& before) const {
    stream_.wait();
    if (!before.is_current()) throw HazardError({Hazard::Kind::ran_while_captured});
  }

  /// Plays the latest captures, to see if the loop stops in them. `before` is the memory that they have
  /// found.
  void look_for_the_end(Snapshot& before) {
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

  /// False if it has met a call that it must leave out, and must start again.
  bool capture_steps() {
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

  // As the player of its own recording.

  void restart() override {
    stream_.wait();
    if (program_.rewind) program_.rewind();
    warmed_up_ ? warmed_up_->restore() : restore_memory();
    if (others_) others_->restore();
  }

  bool play(const Step& step, std::int64_t index) override {
    capturer_.before_replay(tickets_.at(index));
    auto planned = planned_.begin();
    for (const Launch& launch : step.launches)
      launch.kind == Launch::Kind::planned ? stream_.launch(*planned++) : stream_.launch(launch);
    return !instance_->stop || !has_stopped();
  }

  Fields state() override {
    stream_.wait();
    return instance_->state();
  }

  /// A framework's pools hold only scratch, at addresses that change.
  const OtherMemory& others() {
    stream_.wait();
    if (!others_)
      others_.emplace(capturer_.manages_state() ? std::span<const Step>() : recording_.steps.forms(),
                      instance_->memory);
    return *others_;
  }

  Fields other_memory() override { return others().fields(); }

  std::function<void()> mark() override {
    if (recording_.prepares_replays) return nullptr;
    return [this, other = Snapshot(others().ranges()), own = snapshot()] {
      stream_.wait();
      other.restore();
      own.restore();
    };
  }

  [[nodiscard]] bool is_address(std::uintptr_t word) const override {
    return device_memory::allocation_at(word).has_value();
  }

  Program program_;
  const Capturer& capturer_;
  const UserStream& stream_ = capturer_.stream();
  Recording& recording_ = program_.recording;
  std::optional<Instance> instance_ = program_.build();
  std::int64_t done_ = 0;  ///< the steps that the user's code has been called for
  bool needs_warm_up_ = false;
  std::optional<Snapshot> warmed_up_;  ///< of a plan whose recording starts with its second step
  std::int64_t length_ = 0;            ///< the most steps that a run can take
  std::int64_t watched_ = 0;           ///< how many of those may be captured
  bool end_is_unknown_ = false;        ///< the loop may stop, and only playing its captures can tell when
  std::int64_t played_ = 0;            ///< of those
  std::optional<std::string> host_variation_;
  std::optional<OtherMemory> others_;
  std::vector<std::optional<Segment>> first_nodes_;  ///< of each call
  std::vector<Op> planned_;                          ///< the operations of a step that were not captured
  std::vector<std::int64_t> tickets_;                ///< of each recorded step
  std::vector<Capture> captures_;
};

}  // namespace

Surveyed survey(Program program, const Capturer& capturer) {
  return Survey(std::move(program), capturer).run();
}

}  // namespace lockstep::capture
