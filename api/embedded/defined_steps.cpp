#include <fmt/format.h>

#include <lockstep/adopt/workload.hpp>
#include <lockstep/api/embedded/steps.hpp>
#include <lockstep/core/scratch_arena.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/ptx/footprints.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep::embedded {
namespace {

using Cause = CaptureNotSupported::Cause;

StrategyKind kind_of(const std::string& name) {
  const Registry registry(current_device_index());
  const StrategyKind& kind = registry.find(name);
  if (kind.target.place != Place::device || kind.target.grain != Grain::fine || kind.only_calls ||
      kind.target.user_code == UserCode::relaunched)
    throw NotSupported("strategy '" + name +
                       "' cannot be embedded: it needs one that queues unfused plans on a GPU");
  return kind;
}

class DefinedSteps final : public Steps {
 public:
  DefinedSteps(Definition definition, Settings settings, const std::string& name)
      : definition_(std::move(definition)), settings_(std::move(settings)), kind_(kind_of(name)) {
    build();
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return needed_; }

  void set_workspace(std::span<std::byte> memory) override {
    workspace_ = memory;
    moved_ = true;
    warm_ = false;
  }

  void warm_up() override {
    require_room();
    strategy_->wait();
    const Snapshot saved(kept_ranges());
    if (moved_) build();
    const auto restore = [&] {
      strategy_->wait();
      const std::vector<Range> ranges = kept_ranges();
      for (std::size_t i = 0; i < ranges.size(); ++i) saved.restore(i, ranges[i]);
    };
    restore();
    strategy_->submit(solver_.step);
    restore();
    warm_ = true;
  }

  std::int64_t enqueue(CUstream_st* stream, std::int64_t steps) override {
    if (is_capturing(stream)) {
      require_capturable();
    } else if (!warm_) {
      synchronize(stream);
      warm_up();
    }
    for (std::int64_t step = 0; step < steps; ++step) strategy_->submit_to(stream, solver_.step);
    return steps;
  }

  [[nodiscard]] std::string strategy() const override { return kind_.name; }
  [[nodiscard]] const Solver& solver() const override { return solver_; }

 private:
  void build() {
    const ScratchArena arena(Place::device, workspace_);
    solver_ = adopt::build(definition_, settings_);
    if (kind_.target.fuses)
      solver_.step =
          ptx::prove_footprints(solver_.step, solver_.arrays, ptx::WithoutCode::drop_footprints).plan;
    needed_ = arena.bytes_needed();
    strategy_ = kind_.make();
    moved_ = false;
    const std::int64_t no_steps = 0;
    if (solver_.step_number.size() > 0)
      strategy_->write(std::as_bytes(std::span(&no_steps, 1)), solver_.step_number.range(0, 1));
  }

  [[nodiscard]] std::vector<Range> kept_ranges() const {
    std::vector<Range> ranges;
    ranges.reserve(solver_.state.size() + 1);
    for (const StateArray& array : solver_.state) ranges.push_back(array.range);
    if (solver_.step_number.size() > 0) ranges.push_back(solver_.step_number.range(0, 1));
    return ranges;
  }

  void require_room() const {
    if (workspace_.data() == nullptr || workspace_.size() >= needed_) return;
    throw CaptureNotSupported(
        Cause::workspace_too_small,
        fmt::format("the workspace would have to grow from {} to {} bytes; pass a larger one",
                    workspace_.size(), needed_));
  }

  void require_capturable() const {
    if (kind_.makes_graphs) {
      throw CaptureNotSupported(
          Cause::strategy_makes_graphs,
          "strategy '" + kind_.name + "' manages its own graphs, so it cannot be captured; use 'stream'");
    }
    for (const Segment& segment : solver_.step) {
      if (const Op* op = segment.uncapturable())
        throw CaptureNotSupported(Cause::operation_not_capturable,
                                  "operation '" + op->name + "' cannot be captured");
    }
    require_room();
    if (!warm_)
      throw CaptureNotSupported(Cause::not_warmed_up,
                                "the solver is not warmed up: call warm_up() before the capture begins");
  }

  Definition definition_;
  Settings settings_;
  StrategyKind kind_;
  Solver solver_;
  /// It says why there is no GPU, before the first allocation fails. Its graphs go before the solver's
  /// arrays.
  std::unique_ptr<Strategy> strategy_ = kind_.make();
  std::size_t needed_ = 0;
  std::span<std::byte> workspace_;  ///< the caller's
  bool moved_ = false;              ///< the solver is not yet built on the workspace
  bool warm_ = false;
};

}  // namespace

std::unique_ptr<Steps> defined_steps(const Definition& definition, const Settings& settings,
                                     const std::string& strategy) {
  return std::make_unique<DefinedSteps>(definition, settings, strategy);
}

}  // namespace lockstep::embedded
