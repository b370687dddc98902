#pragma once

#include <map>
#include <set>

#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/memory_map.hpp>
#include <lockstep/core/workload.hpp>
#include <lockstep/verify/audit/values.hpp>
#include <lockstep/verify/reference.hpp>
#include <lockstep/verify/verdict.hpp>

namespace lockstep::audit {

/// What an audit runs: the first steps of a case, under a strategy that launches each operation in turn.
struct Subject {
  const Workload& workload;
  StrategyKind plain;
  std::int64_t steps;
  bool knows_accesses = false;  ///< from the code, which has shown what else two writers do with their bytes
  std::set<std::int64_t>
      suspect_plans{};  ///< in which the code shows a race, each by the number of plans before it
};

struct Report {
  std::vector<Finding> findings{};
  std::string summary{};  ///< of what was covered
};

using Contents = std::vector<Bytes>;  ///< of some regions, on the host, where an audit can poison them

/// `range` in pieces of an even number of elements, small enough that a copy of one stays in the CPU's cache.
std::vector<Range> pieces_of(const Range& range);

/// The base of the audits: a strategy that takes each plan as one segment, runs one operation at a time, and
/// keeps a map of the memory.
class Stepper : public ForwardingStrategy {
 public:
  explicit Stepper(const Subject& subject) : ForwardingStrategy(subject.plain.make()), subject_(subject) {}

  /// Of a fresh run. Call one of the two, once.
  std::unique_ptr<Run> run_steps();
  Outcome take_steps() { return Outcome::of(*run_steps()); }

 protected:
  /// By default, each operation in turn.
  virtual void run_plan(const Segment& plan);
  /// It starts once the one before has ended.
  void run_op(const Op& op);
  /// Both may overlap, if the second `starts_early`.
  void run_ops(const Op& first, const Op& second) {
    ForwardingStrategy::queue({Segment("pair", {first, second})});
  }

  /// The plans that have come before this one.
  [[nodiscard]] int plans() const { return plans_; }
  [[nodiscard]] const Subject& subject() const { return subject_; }
  [[nodiscard]] bool has_tolerance() const { return has_tolerance_; }
  [[nodiscard]] bool has_tolerance(const Region& region) const {
    return has_tolerance_ && !exact_arrays_.contains(region.name);
  }

  [[nodiscard]] MemoryMap& memory() { return memory_; }
  [[nodiscard]] const MemoryMap& memory() const { return memory_; }

  Contents contents_of(const Regions& regions);
  void put_back(const Regions& regions, const Contents& contents);

 private:
  void queue(const Plan& plan) final;

  const Subject& subject_;
  bool has_tolerance_ = subject_.workload.describe().has_tolerance;
  std::set<std::string> exact_arrays_;
  MemoryMap memory_{target().place};
  int plans_ = 0;
};

}  // namespace lockstep::audit
