#include <limits>

#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/io/case_table.hpp>
#include <lockstep/solver/sector_svd/sectors.hpp>
#include <lockstep/solver/sector_svd/workload.hpp>
#include <lockstep/solver/simple_case.hpp>

namespace lockstep::sector_svd {
namespace {

const std::vector<std::string> precisions{"double", "float"};

AccuracyCheck::Outcome check_factors(bool single, const StrategyKind& kind) {
  constexpr double limit = 10;
  const Case spec{{{6, 5}, {5, 6}, {1, 1}, {0, 4}, {70, 33}, {20, 90}}, single, 25};
  const auto strategy = kind.make();
  const auto run = start_run(spec, *strategy);
  run->advance(1);
  const Defects defects = defects_of(spec, run->state());
  return {defects.ordered && defects.reconstruction < limit && defects.orthogonality < limit,
          fmt::format("{:.2f} and {:.2f} times n epsilon, limit {}", defects.reconstruction,
                      defects.orthogonality, limit)};
}

class SectorSvd final : public Workload {
 public:
  explicit SectorSvd(Case spec) : spec_(std::move(spec)) {}
  explicit SectorSvd(const CaseFile& file) {
    const CaseTable root(file);
    schedule_ = read_top_level(root, {"seed", "svd"});
    const CaseTable table = root.table("svd");
    table.allow({"sectors", "precision", "rank", "keep", "passes"});
    for (const std::string& key : table.items("sectors")) {
      const std::vector<std::string> sides = table.items(key);
      if (sides.size() != 2) table.refuse(key, "must be [rows, columns]");
      spec_.shapes.push_back({static_cast<int>(table.whole(sides[0], 0, 16'384)),
                              static_cast<int>(table.whole(sides[1], 0, 16'384))});
    }
    if (entries() == 0) root.refuse("svd.sectors must list at least one block that is not empty");
    spec_.single = table.choice("precision", precisions, 0) == 1;
    spec_.rank = table.whole("rank", 0, 16'384, spec_.rank);
    spec_.keep = table.whole("keep", 1, 1'000'000'000, spec_.keep);
    spec_.passes = table.whole("passes", 1, 1'000'000'000, spec_.passes);
    spec_.seed = root.whole("seed", 0, std::numeric_limits<std::int64_t>::max(), spec_.seed);
  }

  [[nodiscard]] Description describe() const override {
    return {.size = counted(std::ssize(spec_.shapes), "sector") + " of " + precision(),
            .steps = spec_.passes,
            .verify_steps = 1,
            .not_portable = "cuSOLVER promises no match between processors or toolkits",
            .may_be_calls = true,
            .resolved_case = resolved_case() + to_toml(schedule_),
            .steps_key = "svd.passes",
            .schedule = schedule_,
            .dataset_for_each_field = true};
  }
  [[nodiscard]] std::optional<std::string> refusal(const Target& target) const override {
    if (target.place == Place::host) return "the workload runs only on a GPU";
    if (LOCKSTEP_CUSOLVER == 0) return "this build has no cuSOLVER";
    return Workload::refusal(target);
  }
  void require_memory(const Target& target) const override {
    require_bytes(target, 8 * 8 * entries(), "svd.sectors");
  }
  [[nodiscard]] std::unique_ptr<Run> start(Strategy& strategy) const override {
    return start_run(spec_, strategy);
  }
  [[nodiscard]] std::vector<AccuracyCheck> accuracy_checks() const override {
    return {{"reconstruction and orthogonality: double",
             [](const StrategyKind& kind) { return check_factors(false, kind); }},
            {"reconstruction and orthogonality: float",
             [](const StrategyKind& kind) { return check_factors(true, kind); }}};
  }
  [[nodiscard]] std::unique_ptr<Workload> reduced(Keeping /*keeping*/) const override {
    Case spec = spec_;
    std::erase_if(spec.shapes, [](const auto& shape) { return shape[0] == 0 || shape[1] == 0; });
    spec.shapes.resize(std::min<std::size_t>(spec.shapes.size(), 4));
    for (auto& [rows, columns] : spec.shapes) {
      rows = (rows - 1) % 12 + 1;
      columns = (columns - 1) % 12 + 1;
    }
    return std::make_unique<SectorSvd>(std::move(spec));
  }

 private:
  [[nodiscard]] const std::string& precision() const { return precisions[spec_.single ? 1 : 0]; }
  [[nodiscard]] double entries() const {
    double count = 0;
    for (const auto& [rows, columns] : spec_.shapes) count += 1.0 * rows * columns;
    return count;
  }
  [[nodiscard]] std::string resolved_case() const {
    std::string sectors;
    for (const auto& [rows, columns] : spec_.shapes)
      sectors += fmt::format("{}[{}, {}]", sectors.empty() ? "" : ", ", rows, columns);
    return fmt::format(
        "workload = \"sector-svd\"\nseed = {}\n\n[svd]\nsectors = [{}]\nprecision = \"{}\"\nrank = {}\nkeep "
        "= {}\npasses = {}\n",
        spec_.seed, sectors, precision(), spec_.rank, spec_.keep, spec_.passes);
  }

  Case spec_;
  OutputSchedule schedule_;
};

}  // namespace

std::unique_ptr<Workload> make_workload(const CaseFile& file) { return std::make_unique<SectorSvd>(file); }

}  // namespace lockstep::sector_svd
