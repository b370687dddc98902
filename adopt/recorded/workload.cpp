#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <lockstep/adopt/recorded/element_guess.hpp>
#include <lockstep/adopt/recorded/loaded_window.hpp>
#include <lockstep/adopt/recorded/recorded_code.hpp>
#include <lockstep/adopt/recorded/step_plans.hpp>
#include <lockstep/adopt/recorded/workload.hpp>
#include <lockstep/adopt/run.hpp>
#include <lockstep/capture/record/replay.hpp>
#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>

namespace lockstep::record {
namespace {

struct ReplaySettings {
  std::int64_t steps;
  std::optional<double> tolerance;
  bool keeps_waits;
};

/// A recording that is ready to run. All its runs share the memory.
class Stage {
 public:
  explicit Stage(const std::shared_ptr<const RecordingFile>& file)
      : loaded(LoadedWindow::load(file)), window_(file->run().window) {
    Op others{"the other memory", Barrier()};
    const std::set<const Region*> of_the_host = written_only_by_the_host(file);
    for (const Region& region : window_.regions) {
      if (region.end.empty() || of_the_host.contains(&region)) {
        others.writes.push_back(loaded->range_of(region));
        continue;
      }
      std::vector<std::string_view> pieces;
      for (const auto* chunks : {&region.start, &region.end}) {
        for (const Blob& chunk : *chunks) pieces.push_back(file->bytes_of(chunk));
      }
      const ElementGuess guess(pieces, region.bytes);
      solver.state.push_back(
          StateArray(region.describe(), loaded->range_of(region), guess.type).allow_not_finite());
      scales.push_back(guess.scale);
    }
    solver.step.emplace_back(others.name, std::vector{others});
  }

  /// Kernels can be fused only across the waits that are dropped.
  const StepPlans& plans(bool keeps_waits, bool fuses) {
    const auto bind = [&](const Operation& operation) {
      return fuses && window_.guards_nothing(operation) ? std::nullopt : loaded->bind(operation, keeps_waits);
    };
    return plans_
        .try_emplace({keeps_waits, fuses}, window_, bind,
                     keeps_waits ? StepPlans::Graphs::by_position : StepPlans::Graphs::by_arguments)
        .first->second;
  }

  std::shared_ptr<LoadedWindow> loaded;
  Solver solver;  ///< its step only names the memory that must be restored too
  std::vector<double> scales;
  std::shared_ptr<adopt::MemoryTurns> turns = std::make_shared<adopt::MemoryTurns>();

 private:
  const Window& window_;
  std::map<std::pair<bool, bool>, StepPlans> plans_;
};

class RecordedSteps final : public adopt::StepSource {
 public:
  RecordedSteps(std::shared_ptr<Stage> stage, const StepPlans& plans, bool fuses)
      : stage_(std::move(stage)), plans_(plans), fuses_(fuses) {}

  Loop loop_from(std::int64_t step, std::int64_t most) override {
    return fuses_ ? plans_.all_from(step, most) : plans_.loop_from(step, most);
  }
  bool go_to(std::int64_t /*step*/) override { return true; }

 private:
  std::shared_ptr<Stage> stage_;
  const StepPlans& plans_;
  bool fuses_;
};

/// It stands for a launch in a drawing.
struct DrawnNode final : CapturedNode {
  [[noreturn]] static void refuse() { throw std::logic_error("an outline cannot run"); }
  void launch(CUstream_st* /*stream*/) const override { refuse(); }
  CUgraphNode_st* add_to(CUgraph_st* /*graph*/, std::span<CUgraphNode_st* const> /*after*/) const override {
    refuse();
  }
  void patch(CUgraphExec_st* /*exec*/, CUgraphNode_st* /*node*/) const override { refuse(); }
};

class RecordedWorkload final : public Workload, public Replay {
 public:
  /// What the variants of one recording share.
  struct Shared {
    std::shared_ptr<const RecordingFile> file;
    std::shared_ptr<Stage> stage{};
  };

  RecordedWorkload(std::shared_ptr<Shared> shared, const ReplaySettings& settings)
      : shared_(std::move(shared)), settings_(settings) {}

  [[nodiscard]] Description describe() const override {
    double bytes = 0;
    for (const Region& region : run_.window.regions)
      bytes += region.start.empty() ? 0 : static_cast<double>(region.bytes);
    return {.size = fmt::format("{}, {}", run_.describe_window(), in_bytes(bytes)),
            .steps = settings_.steps,
            .verify_steps = settings_.steps,
            .not_portable = "it is a recording of a program's own kernels",
            .origin = Origin::recorded,
            .has_tolerance = settings_.tolerance.has_value(),
            .steps_key = "recording.steps"};
  }

  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    if (target.place == Place::host) return "a recording runs only on a GPU";
    if (target.user_code == UserCode::relaunched) return "for a recording, it is the same as stream";
    const auto varies = [](const Form& form) { return form.is_in_window && form.varies(); };
    if (target.keeps_graphs && settings_.keeps_waits && std::ranges::any_of(run_.forms, varies))
      return frozen + (run_.changes.empty() ? "" : ": " + run_.describe(run_.changes[0]));
    return Workload::refusal(target);
  }

  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    if (const std::set<std::string> reasons = obstacles(); !reasons.empty())
      throw NotSupported("the recording cannot be replayed: " + *reasons.begin());
    const StepPlans& plans = stage()->plans(settings_.keeps_waits, strategy.target().fuses);
    if (strategy.target().keeps_graphs && std::cmp_greater_equal(plans.most_variants(), Form::most_variants))
      throw NotSupported(frozen);
    stage()->turns->vacate();
    const auto tolerance = settings_.tolerance
                               ? std::optional(Tolerance{*settings_.tolerance, *settings_.tolerance})
                               : std::nullopt;
    return adopt::start_run(
        {stage()->solver, tolerance, stage()->turns,
         std::make_unique<RecordedSteps>(stage(), plans, strategy.target().fuses), 0, stage()->scales},
        strategy);
  }

  void release_caches() const override { shared_->stage.reset(); }
  [[nodiscard]] const Replay* replay() const override { return this; }

  [[nodiscard]] const RecordedRun& run() const override { return run_; }

  [[nodiscard]] Plan outline() const override {
    const auto draw = [&](const Operation& operation) {
      if (operation.site)
        return Op{run_.window.sites[*operation.site].describe(), Call({.host = DrawnNode::refuse})};
      const auto node = std::make_shared<DrawnNode>();
      node->is_kernel = operation.kind == Operation::Kind::kernel;
      node->form = node->is_kernel                           ? run_.kernels[operation.launch.kernel].name
                   : operation.kind == Operation::Kind::copy ? "memcpy"
                                                             : "memset";
      return Op{node->form, Captured{node}};
    };
    return StepPlans(run_.window, draw, StepPlans::Graphs::by_position).at(run_.window.steps() > 2 ? 1 : 0);
  }

  [[nodiscard]] std::shared_ptr<const ptx::Analysis> analysis() const override {
    return std::make_shared<const ptx::Analysis>(steps_of(shared_->file), ptx::Analysis::Values::of_tables);
  }

  [[nodiscard]] std::set<std::string> obstacles() const override {
    return !run_.window.obstacles.empty() ? run_.window.obstacles : stage()->loaded->obstacles();
  }
  [[nodiscard]] std::optional<Range> range_at(std::uint64_t begin, std::uint64_t end) const override {
    const auto region =
        std::ranges::find_if(run_.window.regions, [&](const Region& one) { return one.has(begin); });
    if (region == run_.window.regions.end()) return std::nullopt;
    return Range{stage()->loaded->range_of(*region).buffer, begin - region->address,
                 std::min(end, region->address + region->bytes) - begin};
  }

  void write_own_result() const override { stage()->loaded->write_end(); }
  bool find_unwritten(Run& run) const override {
    run.restart();
    return stage()->loaded->find_unwritten([&] {
      run.advance(run_.window.steps());
      run.state_to_compare();  // which waits
    });
  }
  [[nodiscard]] std::vector<double> scales() const override { return stage()->scales; }

  [[nodiscard]] bool keeps_waits() const override { return settings_.keeps_waits; }
  [[nodiscard]] std::unique_ptr<Workload> without_waits() const override {
    return std::make_unique<RecordedWorkload>(shared_,
                                              ReplaySettings{settings_.steps, settings_.tolerance, false});
  }

 private:
  [[nodiscard]] const std::shared_ptr<Stage>& stage() const {
    if (!shared_->stage) shared_->stage = std::make_shared<Stage>(shared_->file);
    return shared_->stage;
  }

  static inline const std::string frozen =
      "it keeps a graph for each set of arguments, and those do not repeat";

  std::shared_ptr<Shared> shared_;
  ReplaySettings settings_;
  const RecordedRun& run_ = shared_->file->run();
};

}  // namespace

WorkloadKind recording_kind() {
  return {
      recording_workload, [](const CaseFile& given, const Ranks& /*ranks*/) {
        const CaseTable root(given);
        root.allow({"workload", recording_workload});
        const CaseTable keys = root.table(recording_workload);
        keys.allow({"steps", "tolerance", "waits"});
        const auto file = std::make_shared<const RecordingFile>(given.origin());
        const std::int64_t steps = file->run().window.steps();
        return std::make_unique<RecordedWorkload>(
            std::make_shared<RecordedWorkload::Shared>(RecordedWorkload::Shared{file}),
            ReplaySettings{keys.whole("steps", 1, steps, steps),
                           keys.has("tolerance") ? std::optional(keys.positive("tolerance")) : std::nullopt,
                           keys.choice("waits", {"keep", "drop"}, 0) == 0});
      }};
}

}  // namespace lockstep::record
