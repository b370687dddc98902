// What the files of `survey` share.
#pragma once

#include <lockstep/capture/host_sources.hpp>
#include <lockstep/capture/other_memory.hpp>
#include <lockstep/capture/period.hpp>
#include <lockstep/capture/survey.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep::capture {

class Survey final : Player {
 public:
  Survey(Program program, const Capturer& capturer) : program_(std::move(program)), capturer_(capturer) {}

  Surveyed run();

 private:
  static const Call::Body& body_of(const Op& op) { return *std::get<Call>(op.what).body; }
  [[nodiscard]] bool is_plan() const { return recording_.origin < Origin::adopted; }

  [[nodiscard]] bool is_whole() const { return program_.extent == Extent::whole_case; }
  [[nodiscard]] bool has_time(const Stopwatch& clock, std::int64_t steps) const;

  [[nodiscard]] Snapshot snapshot(SavedFor purpose = SavedFor::any_use) const;

  void restore_memory() const;

  /// Goes back to step 0, host variables included.
  void rewind();

  [[nodiscard]] bool has_stopped() const;

  /// Under a tolerance, another run may stop later.
  [[nodiscard]] std::int64_t length_if_stopped_after(std::int64_t steps) const;

  /// `step` is 0 for a fault that is there from the start.
  void leave_out(UserCall& call, std::int64_t step, const std::string& why);

  // survey_watching.cpp: runs the user's own loop, and watches its CUDA calls.

  /// The user's own loop, up to step `until` or until it stops, and beyond step `fewest` only while there is
  /// time. False if it has stopped. With a `watch`, each call keeps the first step that a capture cannot
  /// take.
  bool take_steps(std::int64_t fewest, std::int64_t until, const std::optional<CallWatch>& watch);

  void note_expected_state();

  /// A call that breaks a capture ends many a program, so each step is first run and watched.
  void watch_own_loop();

  // survey_capturing.cpp: captures the steps.

  /// Nothing if the call must be left out from now on.
  std::optional<Capture> capture_call(const Op& op, UserCall& call, const CallWatch* watch,
                                      HostSources& sources);

  /// The next step, with the nodes of each recorded call in its place. Nothing if one more must be left out.
  std::optional<Capture> capture_step(const CallWatch* watch, HostSources& sources);

  void record(const Capture& capture);

  /// In the first captures a framework's allocator fills a new pool, and so gives out other addresses than
  /// later.
  bool settle_allocator();

  void require_nothing_ran(const Snapshot& before) const;

  /// Plays the latest captures, to see if the loop stops in them. `before` is the memory that they have
  /// found.
  void look_for_the_end(Snapshot& before);

  /// False if it has met a call that it must leave out, and must start again.
  bool capture_steps();

  // survey_playing.cpp: as the player of its own recording.

  void restart() override;

  bool play(const Step& step, std::int64_t index) override;

  Fields state() override;

  /// A framework's pools hold only scratch, at addresses that change.
  const OtherMemory& others();

  Fields other_memory() override { return others().fields(); }

  std::function<void()> mark() override;

  [[nodiscard]] bool is_address(std::uintptr_t word) const override;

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

}  // namespace lockstep::capture
