#pragma once

#include <map>

#include <lockstep/core/capabilities.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/verify/audit/values.hpp>
#include <lockstep/verify/difference.hpp>

namespace lockstep::audit {

/// What an audit runs: the first steps of a case, under a strategy that launches each operation in turn.
struct Subject {
  const Workload& workload;
  StrategyKind plain;
  std::int64_t steps;
  bool wants_suggestions = false;
};

struct Report {
  std::vector<Finding> findings{};
  std::string summary{};  ///< of what was covered
  std::vector<std::string> suggestions{};
};

/// An array, or what is left of one where another has the same memory.
struct Block {
  Range range;
  std::string name{};      ///< if it is part of the state
  bool is_known = true;    ///< false for an allocation that only an argument of a kernel has shown
  std::size_t number = 0;  ///< in the order of discovery, which unlike its address is the same in every run

  [[nodiscard]] std::uintptr_t start() const { return reinterpret_cast<std::uintptr_t>(range.data()); }
  [[nodiscard]] std::uintptr_t end() const { return start() + range.bytes; }
  [[nodiscard]] const ElementType& type() const { return range.buffer->type; }
  /// "'x'", "a buffer of 256 bytes", "the 4,096 bytes of memory at 0x7f..."
  [[nodiscard]] std::string describe() const;
};

using Blocks = std::vector<const Block*>;
using Snapshot = std::vector<Bytes>;  ///< of some blocks

/// The base of the audits: a strategy that takes each plan as one segment, runs one operation at a time, and
/// keeps a map of the memory.
class Stepper : public ForwardingStrategy {
 public:
  explicit Stepper(const Subject& subject) : ForwardingStrategy(subject.plain.make()), subject_(subject) {}

  /// Of a fresh run. Call it once.
  Outcome take_steps();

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
  [[nodiscard]] bool has_tolerance() const { return has_tolerance_; }

  [[nodiscard]] Blocks all_blocks() const;
  [[nodiscard]] Blocks blocks_between(std::uintptr_t start, std::uintptr_t end) const;
  /// Those that its ranges name, or that its arguments point into.
  Blocks blocks_of(const Op& op);
  Blocks blocks_of(const Op& a, const Op& b);

  Snapshot snapshot(const Blocks& blocks);
  void put_back(const Blocks& blocks, const Snapshot& contents);

 private:
  void queue(const Plan& plan) final;
  void add_block(const Block& block);

  const Subject& subject_;
  bool has_tolerance_ = subject_.workload.describe().has_tolerance;
  std::map<std::uintptr_t, Block> blocks_;  ///< by start
  int plans_ = 0;
};

}  // namespace lockstep::audit
