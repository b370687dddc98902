#pragma once

#include <list>

#include <lockstep/fusion/tuner.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/strategies/recheck_schedule.hpp>

namespace lockstep {

/// Turns each plan into one of fused stages, and hands that to other strategies.
class FusingStrategy final : public Strategy {
 public:
  using Strategy::read;

  /// They share one order of work. On a CPU, only `plain` and `rehearsals` are given.
  struct Launchers {
    std::unique_ptr<Strategy> plain;
    std::unique_ptr<Strategy> rehearsals;  ///< for tuning and checking, which is not counted
    std::unique_ptr<Strategy> graphs{};
    std::unique_ptr<Strategy> loops{};     ///< for a loop that may stop
    std::unique_ptr<Strategy> captured{};  ///< takes all plans of captured launches, and fuses them itself
  };
  using Compiler = std::function<fusion::Program(const Segment& step)>;

  FusingStrategy(const Target& target, const StrategyOptions& options, Launchers launchers,
                 Compiler compiler);

  [[nodiscard]] Counters counters() const override;
  [[nodiscard]] std::int64_t rehearsals() const override {
    return rehearsals_ + (launchers_.captured ? launchers_.captured->rehearsals() : 0);
  }
  [[nodiscard]] std::string remark() const override {
    return launchers_.captured ? launchers_.captured->remark() : "";
  }
  bool recheck_next_steps() override {
    rechecks_.force();
    return options().rechecks;
  }
  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override;
  void use_stream(const std::shared_ptr<CUstream_st>& stream) override;
  void submit_to(CUstream_st* stream, const Plan& plan) override;
  void wait() override { plain().wait(); }
  void read(const Range& from, std::span<std::byte> to) override { plain().read(from, to); }
  void write(std::span<const std::byte> from, const Range& to) override { plain().write(from, to); }
  double time(const std::function<void()>& work) override { return plain().time(work); }

 private:
  struct Entry {
    Plan plan;
    fusion::Program program;
    std::optional<Plan> fused{};  ///< of one pass, once every stage has been checked
  };

  void prepare(const Plan& plan) override;
  void queue(const Plan& plan) override;
  void queue_loop(const Loop& loop) override;
  LoopOutcome run_until(const Loop& loop, const StopCondition& stop) override;

  [[nodiscard]] Strategy& plain() const { return *launchers_.plain; }
  [[nodiscard]] std::vector<Strategy*> all() const;
  /// Whether the plans are those of an adopted or a recorded step.
  [[nodiscard]] bool are_captured(std::span<const Plan> plans) const;
  /// `preferred`, if there is one and it can take the plans.
  [[nodiscard]] Strategy& launcher_for(const std::vector<Plan>& cycle, Strategy* preferred) const;
  Entry& entry_of(const Plan& plan);
  fusion::Choice choice_for(const fusion::Stage& stage, fusion::StageCode& code, std::int64_t passes);
  /// Null until a pass of each plan has run.
  std::optional<Loop> fused(const Loop& loop, std::int64_t passes_done);
  void repeat_stage(Entry& entry, std::int64_t passes);
  void queue_passes(const Loop& loop);
  LoopOutcome run_passes_until(const Loop& loop, const StopCondition& stop);
  /// Hands the loop to `run` in stretches, between which its code is checked again.
  LoopOutcome with_rechecks(const Loop& loop, const std::function<LoopOutcome(const Loop&)>& run);

  Launchers launchers_;
  Compiler compiler_;
  std::list<Entry> entries_;  ///< the most recently used first
  std::int64_t rehearsals_ = 0;
  RecheckSchedule rechecks_;
  bool is_rechecking_ = false;
  mutable bool has_met_captures_ = false;
};

}  // namespace lockstep
