#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/solver/launch_cost/kernels.hpp>
#include <lockstep/solver/launch_cost/ticks.hpp>
#include <lockstep/solver/launch_cost/workload.hpp>
#include <lockstep/solver/replay.hpp>
#include <lockstep/solver/simple_case.hpp>

namespace lockstep::launch_cost {
namespace {

struct Case {
  Form form = Form::chain;
  std::int64_t nodes = 100;
  std::int64_t passes = 1000;
};

std::unique_ptr<Run> start_run(const Case& spec, Strategy& strategy) {
  const Array<double> counts(strategy.target().place, spec.nodes);
  return std::make_unique<Replay>(
      strategy, Plan{ticks(spec.form, counts)}, counts,
      Field{"counts", counts.size(), false, {{"", std::vector<double>(counts.size())}}, "node"});
}

AccuracyCheck::Outcome check_counts(const StrategyKind& kind) {
  const auto last_count = [&](Form form) {
    const auto strategy = kind.make();
    const auto run = start_run({form, 7}, *strategy);
    run->advance(3);
    return run->state()[0].rows[0].values.back();
  };
  const double chain = last_count(Form::chain);
  const double fan = last_count(Form::fan);
  return {chain == 3 * 7 && fan == 3 * 2, fmt::format("{} and {}, expected 21 and 6", chain, fan)};
}

class LaunchCost final : public Workload {
 public:
  explicit LaunchCost(const Case& spec) : spec_(spec) {}
  explicit LaunchCost(const CaseFile& file) {
    const CaseTable root(file);
    schedule_ = read_top_level(root, {"graph"});
    const CaseTable table = root.table("graph");
    table.allow({"form", "nodes", "passes"});
    spec_ = {static_cast<Form>(table.choice("form", form_names, 0)),
             table.whole("nodes", 1, 10'000, spec_.nodes),
             table.whole("passes", 1, 1'000'000'000, spec_.passes)};
  }

  [[nodiscard]] Description describe() const override {
    return {.size = fmt::format("{} of {}", form_name(), counted(spec_.nodes, "node")),
            .steps = spec_.passes,
            .verify_steps = 10,
            .resolved_case = fmt::format(
                "workload = \"launch-cost\"\n\n[graph]\nform = \"{}\"\nnodes = {}\npasses = {}\n{}",
                form_name(), spec_.nodes, spec_.passes, to_toml(schedule_)),
            .steps_key = "graph.passes",
            .schedule = schedule_};
  }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return start_run(spec_, strategy);
  }
  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const override {
    return {{"longest paths of a chain and a fan", check_counts}};
  }
  [[nodiscard]] std::vector<SampleGraph> sample_graphs() const override {
    std::vector<SampleGraph> graphs;
    for (const Form form : {Form::chain, Form::fan}) {
      for (const int nodes : {1, 10, 100, 1000}) {
        graphs.push_back({form_names.at(static_cast<std::size_t>(form)), nodes, [=] {
                            return ticks(form, Array<double>(Place::device, std::vector<double>(nodes)));
                          }});
      }
    }
    return graphs;
  }
  [[nodiscard]] std::unique_ptr<Workload> reduced(Keeping /*keeping*/) const override {
    return std::make_unique<LaunchCost>(
        Case{spec_.form, std::min<std::int64_t>(spec_.nodes, 100), spec_.passes});
  }

 private:
  [[nodiscard]] const std::string& form_name() const {
    return form_names.at(static_cast<std::size_t>(spec_.form));
  }
  Case spec_;
  OutputSchedule schedule_;
};

}  // namespace

Segment ticks(Form form, const Array<double>& counts) {
  std::vector<Op> ops;
  for (std::size_t node = 0; node < counts.size(); ++node) {
    const std::size_t before = node == 0 ? counts.size() - 1 : form == Form::chain ? node - 1 : 0;
    Op op{fmt::format("tick {}", node),
          tile_kernel(Tick{counts.data() + before, counts.data() + node}, {}),
          {},
          {counts.range(node, 1)}};
    if (before != node) op.reads.push_back(counts.range(before, 1));
    ops.push_back(std::move(op));
  }
  return {"ticks", std::move(ops), Segment::Launch::graphed};
}

std::unique_ptr<Workload> make_workload(const CaseFile& file) { return std::make_unique<LaunchCost>(file); }

}  // namespace lockstep::launch_cost
