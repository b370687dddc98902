#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/verify/audit/audits.hpp>
#include <lockstep/verify/audit/late_copy.hpp>

namespace lockstep::audit {
namespace {

bool starts_early(const Op& op) { return captured_node(op) != nullptr && captured_node(op)->starts_early; }

class Delaying final : public Stepper {
 public:
  using Stepper::Stepper;

  std::vector<Finding> findings;
  std::int64_t launches = 0;

 private:
  /// The kernel that has just run, and what it found.
  struct Producer {
    Op op;
    Regions regions;
    Contents before;
  };

  void run_plan(const Segment& plan) override {
    const std::vector<Op>& ops = plan.ops();
    for (std::size_t i = 0; i < ops.size(); ++i) {
      if (producer_ && starts_early(ops[i]) && findings.empty()) test(*producer_, ops[i]);
      producer_.reset();
      // On a stream, the first kernel of a step follows the last of the one before.
      const Op& next = ops[(i + 1) % ops.size()];
      if (is_kernel(ops[i]) && starts_early(next) &&
          ++pairs_[{ops[i].name, next.name}] <= most_tests_of_a_pair) {
        const Regions regions = memory().reached_by({&ops[i]});
        producer_ = {ops[i], regions, contents_of(regions)};
      }
      run_op(ops[i]);
    }
  }

  /// It leaves the memory as it found it.
  void test(const Producer& producer, const Op& consumer) {
    ++launches;
    const Regions regions = memory().reached_by({&producer.op, &consumer});
    const Contents start = contents_of(regions);
    const Contents produced = contents_of(producer.regions);
    const auto result = [&](const std::vector<std::size_t>& late) {
      std::vector<Array<std::byte>> staged;
      std::vector<LateCopy::Piece> pieces;
      for (const std::size_t i : late) {
        const Range& range = producer.regions[i]->range;
        pieces.push_back({range.data(), staged.emplace_back(Place::device, produced[i]).data(), range.bytes});
        write(producer.before[i], range);
      }
      const Array<LateCopy::Piece> table(Place::device, pieces);
      run_ops({"late copy",
               tile_kernel(LateCopy{table.data(), table.size()}, {LateCopy::blocks, LateCopy::max_threads})},
              consumer);
      Contents contents = contents_of(regions);
      put_back(regions, start);
      return contents;
    };
    const Contents right = result({});
    const auto is_right = [&](const Contents& contents) {
      for (std::size_t i = 0; i < regions.size(); ++i) {
        if (!are_alike(right[i], contents[i], regions[i]->type(), has_tolerance(*regions[i]))) return false;
      }
      return true;
    };
    for (std::size_t i = 0; i < produced.size(); ++i) {
      if (produced[i] == producer.before[i]) continue;
      // A busy host may launch the second kernel too late, and atomics may differ by chance.
      int wrong = 0;
      for (int round = 0; round < 12 && round - wrong < 2; ++round)
        wrong += !is_right(result({i})) && is_right(result({})) ? 1 : 0;
      if (wrong < 11) continue;
      findings.push_back(
          {Finding::Harm::always, Verdict::race,
           fmt::format("'{}' is launched to overlap '{}', and uses {} before that has written it; call "
                       "cudaGridDependencySynchronize() first",
                       consumer.name, producer.op.name, producer.regions[i]->describe())});
      return;
    }
  }

  static constexpr int most_tests_of_a_pair = 17;
  std::map<std::pair<std::string, std::string>, int> pairs_;
  std::optional<Producer> producer_;
};

}  // namespace

Report dependent_launches(const Subject& subject) {
  Delaying delaying(subject);
  delaying.run_steps();
  return {std::move(delaying.findings),
          delaying.launches == 0 ? "" : counted(delaying.launches, "delayed kernel")};
}

}  // namespace lockstep::audit
