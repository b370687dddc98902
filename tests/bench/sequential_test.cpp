// The gate's statistics, on seeded simulations of a noisy machine.
#include <algorithm>
#include <cmath>
#include <random>

#include <lockstep/bench/gate/sequential.hpp>
#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {
namespace {

/// A third of all allocations are 10% slower for as long as they live. Each process has a speed of its own,
/// within about 1%. Turns have noise with heavy tails, Student's t(3) scaled by 2%, and the machine drifts by
/// 20% up and down.
class NoisyMachine final : public BlockSource {
 public:
  NoisyMachine(std::uint64_t seed, std::vector<double> slowdowns, double setup_seconds = 0.01)
      : random_(seed),
        slowdowns_(std::move(slowdowns)),
        process_(slowdowns_.size()),
        setup_seconds_(setup_seconds) {}

  void next_pair() override {
    now_ += 1;
    for (double& offset : process_) offset = std::normal_distribution(0.0, 0.01 * std::sqrt(2))(random_);
  }

  std::optional<double> measure_block(std::size_t row) override {
    now_ += setup_seconds_;
    ++blocks[row];
    const double offset = std::log1p(slowdowns_[row]) + process_[row] + allocation() - allocation();
    std::vector<double> ratios;
    for (const double start = now_; wants_more_turns(ratios, now_ - start, setup_seconds_, threshold);) {
      const double first = turn();
      const double later = turn() - first;
      ratios.push_back(offset + (random_() % 2 == 0 ? later : -later));
    }
    if (throttles && random_() % 3 == 0) return std::nullopt;
    return median(ratios);
  }

  [[nodiscard]] double seconds() const override { return now_; }

  double threshold = DecisionRule().threshold;
  bool throttles = false;
  std::map<std::size_t, int> blocks;

 private:
  double allocation() { return random_() % 3 == 0 ? 0.1 : 0; }
  double turn() {
    static const std::vector<double> noise = [] {
      std::mt19937_64 random(1);
      std::vector<double> values(1U << 16U);
      for (double& value : values) value = 0.02 * std::student_t_distribution(3.0)(random);
      return values;
    }();
    now_ += 0.003;
    return 0.2 * std::sin(now_) + noise[random_() % noise.size()];
  }

  std::mt19937_64 random_;
  std::vector<double> slowdowns_, process_;
  double setup_seconds_;
  double now_ = 0;
};

std::vector<RowEvidence> decide(NoisyMachine&& machine, std::size_t rows, const DecisionRule& rule) {
  machine.threshold = rule.threshold;
  return decide_rows(rows, rule, machine, [](int /*pairs*/, std::size_t /*open*/) {});
}

std::ptrdiff_t count_of(const std::vector<RowEvidence>& rows, const char* verdict) {
  return std::count_if(rows.begin(), rows.end(),
                       [&](const RowEvidence& row) { return word_of(row.verdict) == verdict; });
}

TEST(SequentialTest, IntervalHoldsAtEveryLookAtOnce) {
  std::mt19937_64 random(2);
  constexpr int trials = 2000;
  int missed = 0;
  int missed_by_one_look_intervals = 0;
  std::vector<double> bounds(41);
  for (std::size_t count = 2; count < bounds.size(); ++count)
    bounds[count] = student_bound(0.05, static_cast<double>(count - 1));
  for (int trial = 0; trial < trials; ++trial) {
    RowEvidence row;
    double squares = 0;
    bool misses = false;
    bool one_look_misses = false;
    while (row.pairs.size() < 40) {
      squares += std::pow(row.pairs.emplace_back(std::normal_distribution(0.0, 1.0)(random)), 2);
      const auto count = static_cast<double>(row.pairs.size());
      const double mean = row.mean();
      misses = misses || std::abs(mean) > confidence_half_width(row.pairs, 0.05);
      one_look_misses =
          one_look_misses ||
          (count > 1 && std::abs(mean) > bounds[row.pairs.size()] *
                                             std::sqrt((squares / count - mean * mean) / (count - 1)));
    }
    missed += misses ? 1 : 0;
    missed_by_one_look_intervals += one_look_misses ? 1 : 0;
  }
  EXPECT_LE(missed, 0.05 * trials);
  EXPECT_GE(missed, 0.01 * trials) << "it is not needlessly wide";
  EXPECT_GE(missed_by_one_look_intervals, 0.2 * trials);
}

// With a threshold of 0 the truth lies on the boundary, which is the worst case, and rows stay open for every
// look.
TEST(SequentialTest, FalseAlarmsStayUnderTheStatedRateOverAllLooks) {
  for (const auto& [rows, setup_seconds] : {std::pair<std::size_t, double>{1, 0.01}, {20, 0.01}, {20, 0.1}}) {
    const int trials = rows == 1 ? 2000 : 400;
    int alarms = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const auto evidence =
          decide({static_cast<std::uint64_t>(trial), std::vector<double>(rows), setup_seconds}, rows,
                 {.threshold = 0, .seconds = 40});
      alarms += count_of(evidence, "slower") + count_of(evidence, "faster") > 0 ? 1 : 0;
    }
    EXPECT_LE(alarms, trials * DecisionRule().false_alarm_rate)
        << rows << " rows, set-ups of " << setup_seconds;
  }
}

TEST(SequentialTest, DecidesAWholeSuiteAndFindsTheChangedRows) {
  std::vector<double> slowdowns(50);
  slowdowns[7] = 0.1;
  slowdowns[30] = -0.2;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const auto evidence = decide({seed, slowdowns}, slowdowns.size(), {});
    EXPECT_EQ(word_of(evidence[7].verdict), "slower") << seed;
    EXPECT_EQ(word_of(evidence[30].verdict), "faster") << seed;
    EXPECT_EQ(count_of(evidence, "same"), 48) << seed;
  }
}

TEST(SequentialTest, SpendsItsTimeOnOpenRowsAndStopsAtTheLimit) {
  NoisyMachine machine(3, {1.0, 0.05});
  const auto evidence = decide_rows(2, {.seconds = 60}, machine, [](int /*pairs*/, std::size_t /*open*/) {});
  EXPECT_EQ(word_of(evidence[0].verdict), "slower");
  EXPECT_EQ(evidence[0].pairs.size(), 6U);
  EXPECT_EQ(word_of(evidence[1].verdict), "inconclusive");
  EXPECT_GT(machine.blocks[1], 4 * machine.blocks[0]);
  EXPECT_NEAR(machine.seconds(), 60, 1.1);
  EXPECT_EQ(word_of(decide({3, {1.0}}, 1, {.seconds = 0})[0].verdict), "slower")
      << "the fewest pairs are taken whatever the time";
}

TEST(SequentialTest, ManyRowsGetMorePairsOfProcessesRatherThanMoreBlocks) {
  const auto evidence = decide({5, std::vector<double>(100)}, 100, {.threshold = 0, .seconds = 400});
  EXPECT_GE(evidence[0].pairs.size(), 35U);
}

TEST(SequentialTest, ABlockTakesMoreTurnsWhileTheyScatterAndCostLessThanItsSetUp) {
  const auto turns = [](double scatter, double seconds_of_a_pair, double setup_seconds) {
    std::vector<double> ratios;
    const auto count = [&] { return static_cast<double>(ratios.size()); };
    while (wants_more_turns(ratios, count() * seconds_of_a_pair, setup_seconds, 0.05))
      ratios.push_back(0.3 + scatter * std::sin(count()));
    return ratios.size();
  };
  EXPECT_EQ(turns(0.001, 0.005, 1), 3U);
  EXPECT_EQ(turns(0.2, 0.005, 0.01), 11U);
  EXPECT_EQ(turns(0.2, 0.005, 0.151), 31U);
  EXPECT_EQ(turns(0.2, 0.1, 0.01), 1U);
}

/// Head is 20% slower at two in five addresses, which is 7.6% on average, and there is no other noise.
class SlowAtSomeAddresses final : public BlockSource {
 public:
  void next_pair() override {}
  std::optional<double> measure_block(std::size_t /*row*/) override {
    now_ += 0.1;
    return random_() % 5 < 2 ? std::log(1.2) : 0;
  }
  [[nodiscard]] double seconds() const override { return now_; }

 private:
  std::mt19937_64 random_{6};
  double now_ = 0;
};

TEST(SequentialTest, ASlowdownAtSomeAddressesRarelyPassesHoweverShortTheTime) {
  constexpr std::size_t rows = 2000;
  for (const double seconds : {0, 5000}) {
    SlowAtSomeAddresses machine;
    const auto evidence =
        decide_rows(rows, {.seconds = seconds}, machine, [](int /*pairs*/, std::size_t /*open*/) {});
    EXPECT_LE(count_of(evidence, "same"), 0.05 * rows) << seconds;
  }
}

TEST(SequentialTest, BlocksUnderThrottlingAreTakenAgain) {
  NoisyMachine machine(4, {0.0});
  machine.throttles = true;
  const RowEvidence row = decide_rows(1, {}, machine, [](int /*pairs*/, std::size_t /*open*/) {})[0];
  EXPECT_EQ(word_of(row.verdict), "same");
  EXPECT_GT(row.retaken, 0);
  EXPECT_EQ(std::ssize(row.blocks) + row.retaken, machine.blocks[0]);
}

}  // namespace
}  // namespace lockstep::test
