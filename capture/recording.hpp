// What a user's launch code did, step after step. It states facts, which verify/ judges.
#pragma once

#include <algorithm>
#include <map>
#include <unordered_map>

#include <lockstep/capture/call_watch.hpp>
#include <lockstep/capture/launch.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/workload.hpp>

namespace lockstep::capture {

/// In an order that depends only on the launches and their edges.
Step in_canonical_order(const Step& step);

/// Consecutive steps. Two have the same *form* if they differ only in arguments, so that an update makes the
/// graph of one into that of the other. Each form is stored once, and of each step only its arguments.
class Steps {
 public:
  /// A step that has the graph of an earlier one becomes that one, in whichever order threads have queued its
  /// nodes.
  void add(const Step& step);

  [[nodiscard]] std::int64_t size() const { return std::ssize(entries_); }
  [[nodiscard]] Step at(std::int64_t index) const;
  /// The index of the first step that is the same as this one.
  [[nodiscard]] std::int64_t original_of(std::int64_t index) const { return entries_.at(index).original; }
  [[nodiscard]] bool are_same(std::int64_t a, std::int64_t b) const {
    return original_of(a) == original_of(b);
  }

  /// The first step of each form, in the order in which they came.
  [[nodiscard]] const std::vector<Step>& forms() const { return forms_; }
  [[nodiscard]] std::size_t form_of(std::int64_t index) const { return entries_.at(index).form; }

 private:
  struct Entry {
    std::size_t form;
    std::int64_t original;
    std::string arguments{};  ///< of all the launches of an original
  };

  std::vector<Step> forms_;
  std::unordered_map<std::string, std::size_t> form_numbers_;  ///< by key
  std::vector<Entry> entries_;
  std::unordered_multimap<std::size_t, std::int64_t> originals_;  ///< by hash
};

/// Steps that repeat, after a few that differ.
struct Pattern {
  static constexpr std::int64_t longest_lead = 8, longest_short_period = 8;
  /// With so many steps, every pattern of a short period has been seen twice.
  static constexpr std::int64_t enough_steps = longest_lead + 2 * longest_short_period;

  std::int64_t lead, period;

  [[nodiscard]] std::int64_t length() const { return lead + period; }
  /// The first step that this one repeats. A negative index lies before the recorded steps.
  [[nodiscard]] std::int64_t first_like(std::int64_t index) const {
    return index >= 0 && index < lead ? index : lead + ((index - lead) % period + period) % period;
  }
};

struct Repetition {
  std::optional<Pattern> pattern{};
  bool has_padding = false;  ///< it holds only apart from bytes of structs that have no effect
  /// Unless all the steps are the same, the change that best explains why not.
  std::string variation{};
  /// For a framework's steps without a pattern, a change that is known to alter the state.
  std::optional<std::string> frozen_value{};
};

/// What has ended a recording early.
struct Hazard {
  enum class Kind {
    escaping_kernel,     ///< `detail` names it
    ran_while_captured,  ///< the memory changed while nothing should have run
    unjoined_stream,
    reused_host_memory,  ///< `detail` says what reads it
    reported,            ///< by the program itself, with its own word as the `subject`
    threw,
  };

  Kind kind;
  std::string subject{};  ///< "the step", "operation 'flux'"
  std::string detail{};
};

class HazardError : public CheckError {
 public:
  explicit HazardError(Hazard found) : CheckError(found.detail), hazard(std::move(found)) {}
  Hazard hazard;
};

/// One piece of the user's code: an adopted step, or a `launch` operation.
struct UserCall {
  std::string name;
  SeenCalls seen{};
  bool is_recorded = true;           ///< otherwise its launches are not among the steps'
  std::string why_not_capturable{};  ///< empty also for one that a graph can hold, but Lockstep cannot read
  std::optional<Call::Contents> contents{};  ///< in the first step
  bool changes = false;                      ///< from one step to another
  std::int64_t step_of_fault = 0;            ///< in which `seen` has its faults
};

struct Recording {
  // What the program has said of itself.
  Origin origin = Origin::adopted;
  bool can_rewind = true;  ///< its host variables can go back to step 0
  bool can_seek = false;   ///< or to any step
  bool declares_variation = false;
  std::int64_t promised_period = 0;

  Snapshot start{};  ///< of the memory that the steps change, at step 0
  /// The state after so many steps of the program's own loop, before anything was reset or captured.
  std::map<std::int64_t, Fields> expected{};
  std::vector<std::string> unchanged{};  ///< of a framework: the arrays that those steps left as they were

  std::vector<UserCall> calls{};
  std::optional<std::string> not_watched{};   ///< why their CUDA calls could not be seen
  std::optional<std::string> not_captured{};  ///< why some of them can only be called
  std::optional<Hazard> hazard{};
  bool has_workers = false;  ///< as in `SeenCalls`

  std::int64_t first = 0;  ///< the number of steps before the first that is recorded
  Steps steps{};
  bool covers_the_case = false;   ///< it has as many steps as a run can take
  bool prepares_replays = false;  ///< its framework queues work of its own before each replay
  Repetition repetition{};

  /// Whether a plan has an operation that a graph can hold, but whose launches Lockstep cannot read.
  [[nodiscard]] bool has_unreadable_call() const;
  /// Whether the steps change without a period.
  [[nodiscard]] bool has_variation() const { return steps.size() > 0 && !repetition.pattern; }
  [[nodiscard]] bool varies() const { return declares_variation || has_variation(); }
  /// Whether some step queues other work than the first.
  [[nodiscard]] bool has_host_state() const {
    return repetition.pattern ? repetition.pattern->length() > 1 : steps.size() > 0;
  }
  /// Given a pattern, the index of the step that stands for the one after `steps_done` others.
  [[nodiscard]] std::int64_t index_for(std::int64_t steps_done) const {
    return repetition.pattern.value().first_like(steps_done - first);
  }
  /// With so many steps, a short period has been seen twice, and so has the promised one.
  [[nodiscard]] std::int64_t enough_steps() const {
    return std::max(Pattern::enough_steps, Pattern::longest_lead + 2 * promised_period);
  }
  /// Given a pattern, how many of its steps differ from each other.
  [[nodiscard]] std::int64_t different_steps() const;
  /// After so many steps from the first of a run, each has the form of an earlier one, and with a pattern its
  /// arguments too.
  [[nodiscard]] std::int64_t steps_of_all_forms() const;

  /// Runs `work`, and keeps a `CheckError` that it throws as the hazard. The steps are then void.
  void noting_hazards(const std::function<void()>& work);
};

}  // namespace lockstep::capture
