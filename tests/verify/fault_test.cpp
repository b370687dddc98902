// The verifier can fail: each planted fault is caught and located.
#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/tests/support/support.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep::test {
namespace {

/// At l_max = 2 this mode couples to no other, so a fault in it stays there.
constexpr Mode victim{2, 1};

Case fault_case() { return seeded_case(0, 2, 41); }

std::vector<Op>::iterator victim_in(std::vector<Op>& ops) {
  return std::find_if(ops.begin(), ops.end(), [](const Op& op) { return op.name == "assemble (2, 1)"; });
}

/// Flips the last bit of Im u at point 17, in the sum that gives the state of step 3.
class FlippedBit final : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;

  void queue(const Plan& plan) override {
    for (const Segment& segment : plan) {
      ForwardingStrategy::queue({segment});
      if (segment.name() == "stage sum" && ++sums_ == 3 * 6) flip(segment.ops()[0].writes[0]);
    }
  }

 private:
  void flip(const Range& state) {
    const Problem problem(fault_case());
    int slot = 0;
    while (problem.mode(slot).index() != victim.index()) ++slot;
    std::vector<std::uint64_t> bits = read<std::uint64_t>(state);
    bits.at(problem.outline().u(slot) + problem.outline().pitch + 17) ^= 1U;
    write(std::as_bytes(std::span(bits)), state);
  }

  int sums_ = 0;
};

/// Changes the operations of each right-hand side.
class Rewriter : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;

  void queue(const Plan& plan) final {
    Plan changed = plan;
    for (Segment& segment : changed) {
      if (!segment.graphed()) continue;
      std::vector<Op> ops = segment.ops();
      rewrite(ops);
      segment = Segment(segment.name(), std::move(ops), Segment::Launch::graphed);
    }
    ForwardingStrategy::queue(changed);
  }

 private:
  virtual void rewrite(std::vector<Op>& ops) = 0;
};

/// An assembly does not wait for its derivatives. It goes first, since a true race might be won.
class MissingEdge final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(std::vector<Op>& ops) override {
    std::rotate(ops.begin(), victim_in(ops), victim_in(ops) + 1);
  }
};

/// One node keeps the arguments of the first right-hand side, as after an update that missed it.
class StaleArgument final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(std::vector<Op>& ops) override {
    std::vector<std::byte>& args = std::get<Kernel>(victim_in(ops)->what).args;
    if (first_.empty()) first_ = args;
    args = first_;
  }

  std::vector<std::byte> first_;
};

/// Plants the fault in each strategy of the fine grain. The report must hold each of `parts`.
template <class Fault>
void expect_located(const std::vector<std::string>& parts) {
  int planted = 0;
  for (const Subject& subject : subjects()) {
    if (subject.kind.target.grain != Grain::fine) continue;
    SCOPED_TRACE(subject.kind.name);
    StrategyKind faulty = subject.kind;
    faulty.name = "faulty";
    faulty.factory = [&](const Target&, const StrategyOptions&) {
      return std::make_unique<Fault>(subject.kind.make());
    };
    const auto checks = compare_strategies(named(fault_case()), reference_kind(), {subject.kind, faulty});
    ASSERT_EQ(checks.size(), 3U);
    if (subject.may_refuse && checks[1].status == Check::Status::skipped) continue;
    ++planted;
    EXPECT_EQ(word_of(checks[1].verdict), "identical") << checks[1].detail;
    EXPECT_EQ(checks[2].status, Check::Status::failed);
    EXPECT_EQ(word_of(checks[2].verdict), "DIFFERS");
    for (const std::string& part : parts) EXPECT_TRUE(contains(checks[2].detail, part));
  }
  EXPECT_GT(planted, 0);
}

/// The bits of one double of the victim's u after `steps` steps.
std::uint64_t true_bits(int steps, std::size_t value) {
  Case spec = fault_case();
  spec.steps = steps;
  return std::bit_cast<std::uint64_t>(
      evolve(spec, reference_kind()).state[0].rows[victim.index()].values[value]);
}

using PlantedFault = SubjectTest;

TEST_F(PlantedFault, FlippedBitIsLocated) {
  const std::uint64_t bits = true_bits(3, 2 * 17 + 1);
  expect_located<FlippedBit>({"after step 3,", "operation 'stage sum' of segment 11 ",
                              "at u, (l, m) = (2, 1), point 17, imaginary part",
                              fmt::format("expected {:#018x}", bits), fmt::format("got {:#018x}", bits ^ 1U),
                              " 1 ULP apart", "; 1 differing value in all"});
}

TEST_F(PlantedFault, MissingEdgeIsLocated) {
  expect_located<MissingEdge>({"after step 1,", "operation 'assemble (2, 1)' of segment 1 ",
                               "at u, (l, m) = (2, 1), point 0, real part",
                               fmt::format("expected {:#018x}", true_bits(1, 0)), "got 0x", "ULPs apart"});
}

TEST_F(PlantedFault, StaleGraphArgumentIsLocated) {
  expect_located<StaleArgument>({"after step 1,", "operation 'assemble (2, 1)' of segment 2 ",
                                 "at u, (l, m) = (2, 1), point 0, real part",
                                 fmt::format("expected {:#018x}", true_bits(1, 0)), "got 0x", "ULPs apart"});
}

}  // namespace
}  // namespace lockstep::test
