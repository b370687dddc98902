// Plans, their edges, and the arithmetic and hashes that identical bits rest on.
#include <cmath>
#include <cstring>
#include <limits>
#include <set>
#include <tuple>

#include <lockstep/capture/call_watch.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/math.hpp>
#include <lockstep/strategies/factories.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

Op touch(std::vector<Range> reads, std::vector<Range> writes) {
  return {"touch", Kernel{}, std::move(reads), std::move(writes)};
}

Edges edges_of(std::vector<Op> ops) { return Segment("test", std::move(ops)).edges(); }

class Plans : public testing::Test {
 protected:
  Array<double> x{Place::host, 8};
  Range a = x.range();
  Range b = Array<double>(Place::host, 8).range();
  Range c = Array<double>(Place::host, 8).range();
};

TEST_F(Plans, PaddingInAShapeMakesNoDifference) {
  const auto segment = [&](int padding, std::uint32_t blocks) {
    std::vector ops{touch({a}, {b})};
    Shape& shape = std::get<Kernel>(ops[0].what).shape;
    std::memset(static_cast<void*>(&shape), padding, sizeof shape);
    std::tie(shape.blocks, shape.threads, shape.shared_bytes, shape.cluster, shape.cooperative) =
        std::tuple(blocks, 1U, 0U, 1U, false);
    return Segment("test", std::move(ops));
  };
  EXPECT_TRUE(segment(0, 1) == segment(0xff, 1));
  EXPECT_FALSE(segment(0, 1) == segment(0, 2));
}

TEST_F(Plans, EachHazardIsAnEdge) {
  const Edges ordered{{}, {0}};
  EXPECT_EQ(edges_of({touch({}, {a}), touch({a}, {b})}), ordered);
  EXPECT_EQ(edges_of({touch({a}, {b}), touch({}, {a})}), ordered);
  EXPECT_EQ(edges_of({touch({}, {a}), touch({}, {a})}), ordered);
  EXPECT_EQ(edges_of({touch({}, {x.range(0, 5)}), touch({x.range(4, 4)}, {b})}), ordered);
}

TEST_F(Plans, SharedReadsAndAdjacentRangesAreIndependent) {
  EXPECT_EQ(edges_of({touch({a}, {b}), touch({a}, {c})}), Edges(2));
  EXPECT_EQ(edges_of({touch({}, {x.range(0, 4)}), touch({}, {x.range(4, 4)})}), Edges(2));
}

TEST_F(Plans, ImpliedEdgesAreLeftOut) {
  EXPECT_EQ(edges_of({touch({}, {a}), touch({a}, {b}), touch({a, b}, {c})}), (Edges{{}, {0}, {1}}));
}

TEST_F(Plans, NarrowEdgesKeepEveryDependenceAndLeaveEightLanes) {
  const Array<double> values(Place::host, 20);
  std::vector<Op> ops;
  for (std::size_t i = 0; i < 20; ++i)
    ops.push_back({"write", Call({nullptr, [] {}}), {}, {values.range(i, 1)}});
  ops.back().reads = {values.range(0, 1)};
  const Segment fan("fan", ops);
  for (int i = 0; i < 19; ++i) {
    EXPECT_TRUE(fan.edges()[i].empty());
    EXPECT_EQ(fan.narrow_edges()[i], i < 8 ? std::vector<int>() : std::vector{i - 8});
  }
  EXPECT_EQ(fan.narrow_edges()[19], (std::vector{0, 11}));
}

TEST_F(Plans, BarrierOrdersEverything) {
  EXPECT_EQ(
      edges_of({touch({}, {a}), touch({}, {b}), {"barrier", Barrier{}}, touch({}, {c}), touch({a}, {b})}),
      (Edges{{}, {}, {0, 1}, {2}, {2}}));
}

TEST_F(Plans, BadOperationsAreRefusedByName) {
  const std::vector<std::pair<Op, std::string>> faults{
      {touch({x.range(0, 5)}, {x.range(4, 4)}), "writes what it reads"},
      {touch({Range{}}, {}), "no buffer"},
      {touch({}, {x.range(4, 5)}), "past the end"},
      {{"touch", Copy{}, {x.range(0, 4)}, {b}}, "same size"},
      {{"touch", Kernel{.shape{.blocks = 0}}}, "at least one block"},
      {{"touch", Kernel{.shape{.blocks = 3, .cluster = 2}}}, "whole number of clusters"}};
  for (const auto& [op, rule] : faults) {
    try {
      edges_of({op});
      ADD_FAILURE() << "accepted against the rule: " << rule;
    } catch (const InputError& error) {
      EXPECT_TRUE(contains(error.what(), "'touch'"));
      EXPECT_TRUE(contains(error.what(), rule));
    }
  }
}

TEST_F(Plans, SegmentsAreEqualByBuffersShapeAndArguments) {
  const auto segment = [](const Range& out, int argument, std::uint32_t blocks) {
    return Segment("test", {{"op", Kernel{.shape{blocks}, .args = argument_bytes(argument)}, {}, {out}}});
  };
  EXPECT_TRUE(segment(a, 1, 1) == segment(a, 1, 1));
  EXPECT_FALSE(segment(a, 1, 1) == segment(b, 1, 1));
  EXPECT_FALSE(segment(a, 1, 1) == segment(a, 2, 1));
  EXPECT_FALSE(segment(a, 1, 1) == segment(a, 1, 2));
}

TEST(Arguments, LosePaddingAndNoValue) {
  struct Padded {
    char narrow;
    double wide;
  };
  struct AfterALongArray {
    std::array<std::array<double, 6>, 6> weights;
    Padded last;
  };
  const auto filled = []<class T>(T value) {
    std::memset(&value, 1, sizeof value);
    return argument_bytes(value);
  };
  const std::vector<std::byte> bytes = filled(AfterALongArray{});
  EXPECT_EQ(std::count(bytes.begin(), bytes.begin() + offsetof(AfterALongArray, last), std::byte{1}),
            6 * 6 * 8);
  EXPECT_EQ(std::ranges::count(filled(Padded{}), std::byte{1}),
            __has_builtin(__builtin_clear_padding) ? 9 : 16);
}

TEST(CpuShuffled, ExposesAReadThatIsNotDeclared) {
  const auto results = [](bool declared) {
    std::set<bool> is_nan;
    for (std::uint64_t seed = 0; seed < 32; ++seed) {
      const Array<double> one(Place::host, std::vector{1.0});
      const Array<double> middle(Place::host, 1);
      const Array<double> out(Place::host, 1);
      const Kernel copy{.host =
                            [](const void* args, const Shape&, std::uint32_t) {
                              const auto* ends = static_cast<double* const*>(args);
                              *ends[1] = *ends[0];
                            },
                        .args = argument_bytes(std::array{middle.data(), out.data()})};
      Op second{"second", copy, {}, {out.range()}};
      if (declared) second.reads.push_back(middle.range());
      make_cpu_shuffled({}, seed)->submit(
          {Segment("test", {{"first", Copy{}, {one.range()}, {middle.range()}}, second})});
      is_nan.insert(std::isnan(*out.data()));
    }
    return is_nan;
  };
  EXPECT_EQ(results(true), std::set{false});
  EXPECT_EQ(results(false), (std::set{false, true}));
}

double ulps_from(double value, long double truth) {
  const double size = std::abs(static_cast<double>(truth));
  return static_cast<double>(std::abs(value - truth) / (std::nextafter(size, HUGE_VAL) - size));
}

TEST(PortableMath, ExpIsWithinTwoUlps) {
  for (int i = 0; i <= 200'000; ++i) {
    for (const double x : {-745.0 + 0.0072731 * i, -1.0 + 1.00003e-5 * i})
      ASSERT_LE(ulps_from(portable::exp(x), std::exp(static_cast<long double>(x))), 2) << x;
  }
  EXPECT_EQ(portable::exp(0), 1);
  EXPECT_EQ(portable::exp(-HUGE_VAL), 0);
  EXPECT_EQ(portable::exp(709.9), HUGE_VAL);
  EXPECT_EQ(portable::exp(1e300), HUGE_VAL);
  EXPECT_TRUE(std::isnan(portable::exp(std::numeric_limits<double>::quiet_NaN())));
}

TEST(PortableMath, LogIsWithinTwoUlps) {
  for (int i = 0; i <= 200'000; ++i) {
    for (const double x : {std::exp(-744.0 + 0.0072631 * i), 0.5 + 7.50003e-6 * i, 1 + 0x1p-52 * (i - 1000)})
      ASSERT_LE(ulps_from(portable::log(x), std::log(static_cast<long double>(x))), 2) << x;
  }
}

TEST(StateHash, IsTheSha256OfTheValuesWithEmptyRowsAsZeros) {
  const auto hash = [](const std::vector<double>& row) { return state_hash({{"u", 4, false, {{"", row}}}}); };
  EXPECT_EQ(hash({}), "66687aadf862bd776c8fc18b8e9f8e20089714856ee233b3902a591d0d5f2925");  // 32 zero bytes
  EXPECT_EQ(hash({0, 0, 0, 0}), hash({}));
  EXPECT_NE(hash({0, 0, 0, -0.0}), hash({}));
}

TEST(Cupti, LoadsIfTheBuildFoundIt) {
  const std::string reason = capture::CallWatch().why_blind().value_or("");
  if (reason == "this build has no CUPTI") GTEST_SKIP() << reason;
  EXPECT_TRUE(reason.empty() || reason.starts_with("CUPTI did not start")) << reason;  // it needs a driver
}

}  // namespace
}  // namespace lockstep::test
