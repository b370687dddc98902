// How captures are compared, without a GPU.
#include <fmt/format.h>

#include <lockstep/core/captured_node.hpp>
#include <lockstep/core/support/symbols.hpp>
#include <lockstep/solver/custom/repetition.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

using custom::Repetition;

/// Each of its arguments is one character.
struct NodeOnPaper final : CapturedNode {
  explicit NodeOnPaper(std::string given) { arguments = std::move(given); }
  void launch(CUstream_st* /*stream*/) const override {}
  CUgraphNode_st* add_to(CUgraph_st* /*graph*/, std::span<CUgraphNode_st* const> /*after*/) const override {
    return nullptr;
  }
  void patch(CUgraphExec_st* /*exec*/, CUgraphNode_st* /*node*/) const override {}
  [[nodiscard]] std::vector<std::string> changes_since(const CapturedNode& earlier) const override {
    std::vector<std::string> changes;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i] != earlier.arguments[i]) changes.push_back(fmt::format("argument {}", i + 1));
    }
    return changes;
  }
};

Segment step_with(int pointer, int scalar = 0) {
  const std::string arguments{static_cast<char>(pointer), static_cast<char>(scalar)};
  return {"step", {{"kernel", Captured{std::make_shared<NodeOnPaper>(arguments)}}}, Edges(1)};
}

Repetition of_steps(const std::function<Segment(int)>& step, int first = 0, int count = 100) {
  Repetition repetition(first, first == 0);
  for (int done = first; done < first + count; ++done) repetition.add(step(done));
  return repetition;
}

TEST(Repetition, FindsEveryShortPatternFromAnyStep) {
  for (int period = 1; period <= 9; ++period) {
    for (int lead = 0; lead <= 9; ++lead) {
      const auto step = [&](int done) { return step_with(done % period, done < lead ? 1 : 0); };
      const Repetition repetition = of_steps(step, lead == 0 ? 13 : 0);
      const auto pattern = repetition.pattern(false);
      ASSERT_EQ(pattern.has_value(), period <= 8 && lead <= 8) << period << " " << lead;
      if (!pattern) continue;
      EXPECT_EQ(pattern->period, period);
      EXPECT_EQ(pattern->lead, lead);
      for (int done = 0; done < 200; ++done) ASSERT_EQ(repetition.at(*pattern, done), step(done));
    }
  }
}

TEST(Repetition, NeedsToSeeAPatternTwiceUnlessThatIsTheWholeRun) {
  const Repetition repetition = of_steps([](int done) { return step_with(done % 2); }, 0, 3);
  EXPECT_FALSE(repetition.pattern(false));
  EXPECT_TRUE(repetition.pattern(true));
}

TEST(Repetition, BlamesTheScalarAndNotTheSwappedPointer) {
  EXPECT_EQ(of_steps([](int done) { return step_with(done % 2, done); }).variation(),
            "step 3 differs from step 1: in 'kernel', argument 2");
  EXPECT_EQ(of_steps([](int done) { return step_with(done % 2, done == 49 ? 1 : 0); }).variation(),
            "step 50 differs from step 2: in 'kernel', argument 2");
}

TEST(ExplicitEdges, StepsThatAreMergedStayInOrder) {
  const Op op = step_with(0).ops()[0];
  const Segment forked("forked", {op, op, op}, Edges{{}, {0}, {0}});
  const Segment empty("empty", {}, Edges());
  const std::vector<Plan> plans{{forked}, {empty}, {Segment("two", {op, op}, Edges(2))}};
  EXPECT_EQ(merge(plans).edges(), (Edges{{}, {0}, {0}, {1, 2}, {1, 2}}));
  EXPECT_THROW(Segment("cycle", {op}, Edges{{0}}), InputError);
}

TEST(KernelNames, AreThoseThatTheirAuthorsWrote) {
  EXPECT_EQ(kernel_name("_ZN12_GLOBAL__N_15blendEPKfPff"), "blend");
  EXPECT_EQ(kernel_name("_ZN2ns4axpyIdLi4EEEvPT_PFviE"), "ns::axpy<double, 4>");
  EXPECT_EQ(kernel_name("f"), "f");
}

TEST(Differences, AreReportedInTheArraysOwnType) {
  const auto between = [](auto a, auto b) {
    const auto field = [](auto value) {
      const auto bytes = std::as_bytes(std::span(&value, 1));
      return Fields{Field::of_array("x", ElementType::of<decltype(value)>(), {bytes.begin(), bytes.end()})};
    };
    EXPECT_NE(state_hash(field(a)), state_hash(field(b)));
    return first_difference(field(a), field(b)).value_or(Difference()).describe();
  };
  EXPECT_TRUE(contains(between(1.0F, std::nextafter(1.0F, 2.0F)),
                       "expected 0x3f800000 (1), got 0x3f800001 (1.0000001), 1 ULP apart"));
  EXPECT_TRUE(contains(between(-3, 4), "expected -3, got 4;"));
  EXPECT_TRUE(
      contains(between(INT64_MAX, INT64_MAX - 1), "expected 9223372036854775807, got 9223372036854775806;"));
  EXPECT_TRUE(contains(between(std::array<char, 3>{1, 2, 3}, std::array<char, 3>{1, 2, 4}),
                       "index 0, byte 2: expected 0x03"));
}

TEST(Differences, AToleranceNeverCoversANanAnInfinityOrAnInteger) {
  const auto agree = [](auto a, auto b) {
    const auto field = [](auto value) {
      return Fields{{"x",
                     1,
                     false,
                     {{"", {static_cast<double>(value)}}},
                     "index",
                     ElementType::of<decltype(value)>(),
                     {},
                     true,
                     Tolerance{0.1, 1}}};
    };
    return !first_difference(field(a), field(b));
  };
  EXPECT_TRUE(agree(10.0, 12.0));
  EXPECT_FALSE(agree(10.0, 12.1));
  EXPECT_FALSE(agree(10, 11));
  for (const double odd : {std::nan(""), HUGE_VAL}) {
    EXPECT_TRUE(agree(odd, odd));
    EXPECT_FALSE(agree(odd, 1.0));
    EXPECT_FALSE(agree(1.0, odd));
  }
}

}  // namespace
}  // namespace lockstep::test
